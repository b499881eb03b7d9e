package config

import (
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestTheManualNamesEverySettingAndItsExamplesLoad(t *testing.T) {
	content, err := os.ReadFile("../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	manual := string(content)

	shared := []reflect.Type{reflect.TypeFor[TopicSettings](), reflect.TypeFor[TLS]()} // described once, for all their uses
	var visit func(key string, setting reflect.Type)
	visit = func(key string, setting reflect.Type) {
		for i, name := range keysOf(setting) {
			switch field := setting.Field(i).Type; {
			case isSection(reflect.Zero(field)) && field.Kind() == reflect.Struct && !slices.Contains(shared, field):
				visit(child(key, name), field)
			case !strings.Contains(manual, "`"+child(key, name)+"`"):
				t.Errorf("the manual lacks %s", child(key, name))
			}
		}
	}
	for _, section := range append(shared, reflect.TypeFor[Config](), reflect.TypeFor[Route]()) {
		visit("", section)
	}

	examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(manual, -1)
	smallest := examples[0][1]
	together, _, _ := strings.Cut(smallest, "routes:")
	for _, example := range examples[1:] {
		together += example[1]
	}
	for _, text := range []string{smallest, together + "topic_prefix: prod."} {
		if _, err := Parse([]byte(text), os.LookupEnv); err != nil {
			t.Error(err)
		}
	}
}
