package slot

// A Verdict is the slot's state in one word.
type Verdict string

// The verdicts.
const (
	OK      Verdict = "ok"
	Lagging Verdict = "lagging"
	Stalled Verdict = "stalled"
	AtRisk  Verdict = "at_risk"
	Lost    Verdict = "lost"
	Missing Verdict = "missing"
	Unknown Verdict = "unknown"
)

// Verdicts lists them all.
func Verdicts() []Verdict { return []Verdict{OK, Lagging, Stalled, AtRisk, Lost, Missing, Unknown} }

// A Report says how the slot is. A figure that is not known is nil.
type Report struct {
	Name     string  `json:"name"`
	Verdict  Verdict `json:"verdict"`
	Healthy  bool    `json:"healthy"` // the verdict is ok, and there is no gap
	Reason   string  `json:"reason"`
	NextStep string  `json:"next_step,omitempty"`

	Active               *bool    `json:"active,omitempty"`
	WALStatus            string   `json:"wal_status,omitempty"`
	LagBytes             *int64   `json:"lag_bytes,omitempty"`               // written but not confirmed
	RetainedBytes        *int64   `json:"retained_bytes,omitempty"`          // kept on disk for the slot
	SafeWALBytes         *int64   `json:"safe_wal_bytes,omitempty"`          // can be written before it is lost
	WriteBytesPerSecond  *float64 `json:"write_bytes_per_second,omitempty"`  // of the whole server
	GrowthBytesPerSecond *float64 `json:"growth_bytes_per_second,omitempty"` // of RetainedBytes, without the sawtooth
	SecondsLeft          *float64 `json:"seconds_left,omitempty"`            // until it can be lost, if it is heading there

	Gaps   []Gap    `json:"possible_gaps"`
	Others []Holder `json:"other_slots"` // the one that holds most comes first
}

// A Holder is another slot that keeps WAL on the server's disk.
type Holder struct {
	Name          string `json:"name"`
	Database      string `json:"database,omitempty"` // none for a physical slot
	Active        bool   `json:"active"`
	RetainedBytes int64  `json:"retained_bytes"`
	Abandoned     bool   `json:"abandoned"` // it has no reader, and holds enough to be worth a warning
}

const abandonedBytes = 1 << 30

func holders(sample Sample) []Holder {
	holders := []Holder{}
	for _, other := range sample.Others {
		if retained := sample.Server.bytesSince(other.Restart); retained != nil && !other.Lost() {
			holders = append(holders, Holder{
				Name: other.Name, Database: other.Database, Active: other.Active, RetainedBytes: *retained,
				Abandoned: !other.Active && !sample.Server.Standby && *retained >= abandonedBytes, // a standby's copies never count as active
			})
		}
	}
	return holders
}
