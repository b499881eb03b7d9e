package topics

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// An Action is what a step does to its topic.
type Action string

// The actions. There is none that deletes.
const (
	Create Action = "create"
	Update Action = "update"
	None   Action = "none"
)

// A Step brings one topic in line with its spec, as far as that is safe.
type Step struct {
	Topic         string   `json:"topic"`
	Role          Role     `json:"role"`
	Action        Action   `json:"action"`
	Partitions    int32    `json:"partitions"` // after the step
	AddPartitions int32    `json:"add_partitions,omitempty"`
	Replication   int16    `json:"replication"`
	Changes       []Change `json:"changes,omitempty"`
	Problems      []string `json:"problems,omitempty"` // what stays unlike the spec, and the way on
}

// A Change sets one topic setting.
type Change struct {
	Key  string `json:"key"`
	From string `json:"from,omitempty"`
	To   string `json:"to"`
}

// Plan gives a step for each spec. Only the topics named in mayGrow get more partitions.
func Plan(specs []Spec, cluster Cluster, mayGrow []string) []Step {
	steps := make([]Step, len(specs))
	for i, spec := range specs {
		sourceBytes := largestSource(spec, specs, cluster)
		if current, exists := cluster.Topics[spec.Name]; exists {
			steps[i] = planUpdate(spec, current, sourceBytes, slices.Contains(mayGrow, spec.Name))
		} else {
			steps[i] = planCreate(spec, cluster.Brokers, sourceBytes)
		}
	}
	return steps
}

// largestSource is the size of the largest record that can become a letter in the topic.
func largestSource(letters Spec, specs []Spec, cluster Cluster) (size int64) {
	for _, spec := range specs {
		if letters.Role == DeadLetter && spec.Role == Raw || spec.Name == letters.Consumed {
			current := cluster.Topics[spec.Name]
			size = max(size, number(cmp.Or(spec.enforcedConfig(current, 0)[MaxMessageBytes], current.Config[MaxMessageBytes])))
		}
	}
	return size
}

func planCreate(spec Spec, brokers int, sourceBytes int64) Step {
	replication := cmp.Or(spec.Replication, int16(min(brokers, safeReplication)))
	step := Step{Topic: spec.Name, Role: spec.Role, Action: None, Partitions: spec.partitions(), Replication: replication}
	config := spec.initialConfig(replication)
	maps.Copy(config, spec.enforcedConfig(State{Replication: replication}, sourceBytes))
	if int(replication) > brokers {
		step.problemf("not created: replication %d needs as many brokers, and the cluster has %d", replication, brokers)
	} else if step.takesWrites(config) {
		step.Action, step.Changes = Create, changes(nil, config)
	}
	return step
}

func planUpdate(spec Spec, current State, sourceBytes int64, mayGrow bool) Step {
	step := Step{Topic: spec.Name, Role: spec.Role, Action: None, Partitions: current.Partitions, Replication: current.Replication}
	switch wanted := cmp.Or(spec.Partitions, current.Partitions); {
	case wanted == current.Partitions:
	case wanted < current.Partitions:
		step.problemf("has %d partitions, not %d, and Kafka cannot remove any; set its partitions to %[1]d", current.Partitions, wanted)
	case spec.Role.keepsLetters():
		step.problemf("has %d partitions, not %d, and more would part open letters from their keys; set its partitions to %[1]d",
			current.Partitions, wanted)
	case mayGrow:
		step.Partitions, step.AddPartitions = wanted, wanted-current.Partitions
	default:
		step.problemf("has %d partitions, not %d. More partitions move keys, so unread events can be overtaken; "+
			"once its readers have caught up, pass --add-partitions %s", current.Partitions, wanted, spec.Name)
	}
	if spec.Replication != 0 && spec.Replication != current.Replication {
		step.problemf("has replication %d, not %d; change that with kafka-reassign-partitions", current.Replication, spec.Replication)
	}
	config := spec.enforcedConfig(current, sourceBytes)
	if current.Used && compacts(config) {
		delete(config, CleanupPolicy)
		step.problemf("holds records, and compacting it would delete all but the last of each key. If they are all this router's letters, " +
			"set cleanup.policy=compact with kafka-configs; otherwise give the letters a topic of their own")
	}
	if !step.takesWrites(config) {
		delete(config, MinInsyncReplicas)
	}
	if step.Changes = changes(current.Config, config); len(step.Changes) > 0 || step.AddPartitions > 0 {
		step.Action = Update
	}
	return step
}

func (s *Step) takesWrites(config map[string]string) bool {
	minInsync := number(config[MinInsyncReplicas])
	if minInsync > int64(s.Replication) {
		s.problemf("min.insync.replicas %d is more than its replication of %d; lower the one or raise the other", minInsync, s.Replication)
	}
	return minInsync <= int64(s.Replication)
}

func (s *Step) problemf(format string, args ...any) {
	s.Problems = append(s.Problems, fmt.Sprintf(format, args...))
}

func changes(current, wanted map[string]string) []Change {
	var list []Change
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		if current[key] != wanted[key] {
			list = append(list, Change{Key: key, From: current[key], To: wanted[key]})
		}
	}
	return list
}
