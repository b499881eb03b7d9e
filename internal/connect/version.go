package connect

import (
	"errors"
	"fmt"
	"slices"
)

// InstallDebezium is the next step for a worker with no Debezium, or with one that skips events.
const InstallDebezium = "Put Debezium's PostgreSQL connector, 3.7.0.Final or later, on every worker's plugin.path."

// ErrSkipsEvents marks a version of Debezium that is known to lose events.
var ErrSkipsEvents = errors.New("can skip events when it restarts (dbz#1554, dbz#76)")

// CheckVersion gives ErrSkipsEvents for such a version of Debezium, and another error for one that it cannot read.
func CheckVersion(version string) error {
	var major, minor int
	if _, err := fmt.Sscanf(version, "%d.%d", &major, &minor); err != nil {
		return fmt.Errorf("the worker gives Debezium's version as %q", version)
	}
	if slices.Compare([]int{major, minor}, []int{3, 7}) < 0 || version == "3.7.0.Alpha1" {
		return fmt.Errorf("Debezium %s %w", version, ErrSkipsEvents) //nolint:staticcheck // a proper name
	}
	return nil
}

// versionRisk is CheckVersion's finding, if it has one. Another class has its own numbers.
func versionRisk(class, version string) error {
	if err := CheckVersion(version); class == PostgresClass && errors.Is(err, ErrSkipsEvents) {
		return err
	}
	return nil
}
