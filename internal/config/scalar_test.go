package config

import (
	"testing"
	"time"
)

func TestTimesAsToolsPrintThem(t *testing.T) {
	want := time.Date(2027, 1, 2, 10, 0, 0, 5e8, time.UTC)
	for _, text := range []string{"2027-01-02T10:00:00.5Z", "2027-01-02 11:00:00.5+01", "2027-01-02T15:30:00.5+0530", "2027-01-02 05:00:00.500-05:00"} {
		if got, err := ParseTime(text); !got.Equal(want) {
			t.Errorf("%s gives %v, %v", text, got, err)
		}
	}
	if got, err := ParseTime("2027-01-02 10:00:00"); err == nil {
		t.Errorf("a time with no offset gives %v", got)
	}
}

// `cleanup --older-than` must never read one of these as another age.
func TestDurationsThatCouldBeMisread(t *testing.T) {
	for _, text := range []string{"12h1d", "213504d", "-1d", "-1h", "3"} {
		if got, err := ParseDuration(text); err == nil {
			t.Errorf("%s gives %v", text, got)
		}
	}
}
