//go:build !compose

package stack

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"text/template"

	"golang.org/x/sync/errgroup"

	"github.com/outboxrouter/outbox-router/e2e/maven"
	"github.com/outboxrouter/outbox-router/e2e/proc"
)

const (
	minJava   = 17
	clusterID = "b3V0Ym94LXN0YWNrLWRlbQ"
)

var (
	//go:embed files/*.properties
	properties embed.FS
	//go:embed files/kafka.pom.xml
	kafkaPOM []byte
	//go:embed files/debezium.pom.xml
	debeziumPOM []byte
)

// kafkaLayout fills the templates in files/.
type kafkaLayout struct {
	Options

	Dir, Plugins               string
	Connect                    string   // host:port
	Plain, Secure, Controllers []string // host:port, by broker
	Node                       int      // the broker whose file is being filled

	jars string
}

// Replicas is the replication factor of every topic.
func (l kafkaLayout) Replicas() int { return min(len(l.Plain), 3) }

// InSync is min.insync.replicas.
func (l kafkaLayout) InSync() int { return l.Replicas()/2 + 1 }

// newKafka prepares the brokers and a Connect worker, and starts none.
func newKafka(ctx context.Context, layout kafkaLayout) (runners map[Service]runner, err error) {
	if layout.jars, err = maven.Resolve(ctx, kafkaPOM); err != nil {
		return nil, err
	}
	debezium, err := maven.Resolve(ctx, debeziumPOM)
	if err != nil {
		return nil, err
	}
	layout.Plugins = filepath.Dir(debezium)
	runners = map[Service]runner{}
	if runners[Connect], err = layout.newJVM(Connect, Connect, "org.apache.kafka.connect.cli.ConnectDistributed", layout.BriefConnect); err != nil {
		return nil, err
	}
	var formatting errgroup.Group
	for layout.Node = range layout.Plain {
		broker := Broker(layout.Node)
		if runners[broker], err = layout.newJVM(broker, Kafka, "kafka.Kafka", layout.BriefBrokers); err != nil {
			break
		}
		format := layout.java(ctx, true, "kafka.tools.StorageTool", "format", "-t", clusterID, "-c", string(broker)+".properties")
		if layout.TransactionVersion > 0 {
			format.Args = append(format.Args, "--feature", fmt.Sprint("transaction.version=", layout.TransactionVersion))
		}
		formatting.Go(func() error {
			_, err := proc.Output(format)
			return err
		})
	}
	return runners, errors.Join(err, formatting.Wait())
}

// newJVM writes a service's settings from the template for its kind.
func (l kafkaLayout) newJVM(service, kind Service, class string, brief bool) (*process, error) {
	file := string(service) + ".properties"
	settings, err := template.ParseFS(properties, "files/"+string(kind)+".properties")
	if err != nil {
		return nil, err
	}
	var filled bytes.Buffer
	if err := settings.Execute(&filled, l); err != nil {
		return nil, err
	}
	return &process{
		command: func(ctx context.Context) *exec.Cmd { return l.java(ctx, brief, class, file) },
		logFile: filepath.Join(l.Dir, string(service)+".log"),
		gentle:  syscall.SIGTERM,
		fatal:   syscall.SIGKILL,
	}, os.WriteFile(filepath.Join(l.Dir, file), filled.Bytes(), 0o600)
}

func (l kafkaLayout) java(ctx context.Context, brief bool, args ...string) *exec.Cmd {
	flags := []string{"-Xmx1g", "-XX:-UsePerfData", "-Djava.io.tmpdir=" + l.Dir, "-Dlog4j2.level=WARN", "-cp", filepath.Join(l.jars, "*")}
	if brief {
		flags = append(flags, "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote")
	}
	cmd := exec.CommandContext(ctx, "java", append(flags, args...)...)
	cmd.Dir = l.Dir
	cmd.Env = append(os.Environ(), "OUTBOX_DB_PASSWORD="+DebeziumPassword)
	return cmd
}

// javaVersion reads the major version from the output of java --list-modules, or returns 0.
func javaVersion(modules string) int {
	var major int
	_, _ = fmt.Sscanf(modules, "java.base@%d", &major)
	return major
}
