package witness

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A Fault is one way in which a topic can differ from what was committed.
type Fault string

// The faults.
const (
	Lost       Fault = "lost"
	Invented   Fault = "invented"     // never committed, or meant for another topic
	Altered    Fault = "altered"      // in its key, headers or value
	Duplicated Fault = "duplicated"   // delivered again
	OutOfOrder Fault = "out of order" // first delivered after a later event of its key
	Misplaced  Fault = "misplaced"    // not on the partition that Java's partitioner picks
	Replayed   Fault = "replayed"     // unaltered, but for a replay_count that was not expected
)

// Faults lists them all.
func Faults() []Fault {
	return []Fault{Lost, Invented, Altered, Duplicated, OutOfOrder, Misplaced, Replayed}
}

// Finding counts one fault, with its first few cases.
type Finding struct {
	Count    int
	Examples []string
	IDs      []string // of the examples' events
}

// Findings holds the faults that occurred.
type Findings map[Fault]Finding

func (f Findings) add(fault Fault, id string, example func() string) {
	const maxExamples = 3
	finding := f[fault]
	if finding.Count++; finding.Count <= maxExamples {
		finding.Examples, finding.IDs = append(finding.Examples, example()), append(finding.IDs, id)
	}
	f[fault] = finding
}

// Err describes every fault but the tolerated ones, or returns nil if there is none.
func (f Findings) Err(tolerated ...Fault) error {
	var errs []error
	for _, fault := range slices.Sorted(maps.Keys(f)) {
		if !slices.Contains(tolerated, fault) {
			errs = append(errs, fmt.Errorf("%d %s, such as:\n  %s", f[fault].Count, fault, strings.Join(f[fault].Examples, "\n  ")))
		}
	}
	return errors.Join(errs...)
}
