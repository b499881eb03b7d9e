package waits

import "maps"

// An Alarm is something that has happened and needs a person, though events flow. It lasts until a restart.
type Alarm string

// The alarms.
const (
	RecordsLost       Alarm = "records lost"
	LettersLost       Alarm = "letters lost"
	PartitionsChanged Alarm = "partitions changed"
)

// Raise records an alarm with its latest detail.
func (b *Board) Raise(alarm Alarm, detail string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.alarms[alarm] = detail
}

// Alarms returns those that have been raised, with their details.
func (b *Board) Alarms() map[Alarm]string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return maps.Clone(b.alarms)
}
