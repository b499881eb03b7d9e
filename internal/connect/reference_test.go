package connect

import (
	"testing"
	"time"
)

func TestAReferenceDoesNotExcuseThePasswordBesideIt(t *testing.T) {
	for value, secret := range map[string]bool{
		`Plain required username="${env:USER}" password="hunter2";`:     true,
		`Plain required username="${env:USER}" password="${env:PASS}";`: false,
		"https://me:hunter2@${env:HOST}/":                               true,
		"https://${env:USER}:${env:PASS}@host/":                         false,
		"${file:/run/secrets/db:password}":                              false,
	} {
		if changes := Diff(Properties{"sasl.jaas.config": value}, nil); (changes[0].From == hidden) != secret {
			t.Errorf("%s is shown as %s", value, changes[0].From)
		}
	}
}

func TestAHeartbeatIntervalFromAProviderIsJudgedByTheHeartbeats(t *testing.T) {
	properties, now := Properties{"heartbeat.interval.ms": "${env:BEAT}"}, time.Now()
	if problem := HeartbeatProblem(properties, now.Add(-time.Second), now); problem != "" {
		t.Error(problem)
	}
	if HeartbeatProblem(properties, now.Add(-time.Hour), now) == "" {
		t.Error("an old heartbeat passes")
	}
}
