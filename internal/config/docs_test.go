package config

import (
	"cmp"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func readManual(t *testing.T) string {
	t.Helper()
	content, err := os.ReadFile("../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// describedOnce reports whether the manual gives a section's keys without their paths, for all its uses.
func describedOnce(section reflect.Type) bool {
	return slices.Contains([]reflect.Type{reflect.TypeFor[TopicSettings](), reflect.TypeFor[TLS](), reflect.TypeFor[Route]()}, section)
}

func TestTheManualHasARowForEverySettingAndForNoOther(t *testing.T) {
	rows, settings := readDescriptions(t), map[string]bool{}
	var visit func(key string, section reflect.Type)
	visit = func(key string, section reflect.Type) {
		for i, name := range keysOf(section) {
			name, field := child(key, name), section.Field(i).Type
			settings[name] = true
			if field.Kind() == reflect.Slice {
				field = field.Elem()
			}
			if describedOnce(field) {
				visit("", field)
			} else if field.Kind() == reflect.Struct && isSection(reflect.Zero(field)) {
				visit(name, field)
				continue
			}
			if rows[name] == "" {
				t.Errorf("the manual lacks %s", name)
			}
		}
	}
	visit("", reflect.TypeFor[Config]())
	for name := range rows {
		if !settings[name] {
			t.Errorf("the manual has %s, which is no setting", name)
		}
	}
}

func TestTheManualsExamplesLoad(t *testing.T) {
	examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(readManual(t), -1)
	smallest := examples[0][1]
	together, _, _ := strings.Cut(smallest, "routes:")
	for _, example := range examples[1:] {
		together += example[1]
	}
	for _, text := range []string{smallest, together + "topic_prefix: prod."} {
		_, err := Parse([]byte(text), os.LookupEnv)
		if err = cmp.Or(err, validate(t, text)); err != nil {
			t.Error(err)
		}
	}
}
