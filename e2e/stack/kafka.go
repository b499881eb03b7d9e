//go:build !compose

package stack

import (
	"bytes"
	"context"
	"embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"text/template"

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
	Dir, Plugins                string
	Broker, Controller, Connect string // host:port
}

// newKafka prepares a broker and a Connect worker, and starts neither.
func newKafka(ctx context.Context, layout kafkaLayout) (broker, worker *process, err error) {
	jars, err := maven.Resolve(ctx, kafkaPOM)
	if err != nil {
		return nil, nil, err
	}
	debezium, err := maven.Resolve(ctx, debeziumPOM)
	if err != nil {
		return nil, nil, err
	}
	layout.Plugins = filepath.Dir(debezium)
	if broker, err = newJVM(Kafka, jars, "kafka.Kafka", layout); err != nil {
		return nil, nil, err
	}
	if worker, err = newJVM(Connect, jars, "org.apache.kafka.connect.cli.ConnectDistributed", layout); err != nil {
		return nil, nil, err
	}
	_, err = proc.Output(java(ctx, jars, layout.Dir, "kafka.tools.StorageTool", "format", "-t", clusterID, "-c", "kafka.properties"))
	return broker, worker, err
}

func newJVM(service Service, jars, class string, layout kafkaLayout) (*process, error) {
	file := string(service) + ".properties"
	settings, err := template.ParseFS(properties, "files/"+file)
	if err != nil {
		return nil, err
	}
	var filled bytes.Buffer
	if err := settings.Execute(&filled, layout); err != nil {
		return nil, err
	}
	return &process{
		command: func(ctx context.Context) *exec.Cmd { return java(ctx, jars, layout.Dir, class, file) },
		logFile: filepath.Join(layout.Dir, string(service)+".log"),
		gentle:  syscall.SIGTERM,
		fatal:   syscall.SIGKILL,
	}, os.WriteFile(filepath.Join(layout.Dir, file), filled.Bytes(), 0o600)
}

func java(ctx context.Context, jars, dir string, args ...string) *exec.Cmd {
	flags := []string{"-Xmx1g", "-XX:-UsePerfData", "-Djava.io.tmpdir=" + dir, "-Dlog4j2.level=WARN", "-cp", filepath.Join(jars, "*")}
	cmd := exec.CommandContext(ctx, "java", append(flags, args...)...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "OUTBOX_DB_PASSWORD="+DebeziumPassword)
	return cmd
}

// javaVersion reads the major version from the output of java --list-modules, or returns 0.
func javaVersion(modules string) int {
	var major int
	_, _ = fmt.Sscanf(modules, "java.base@%d", &major)
	return major
}
