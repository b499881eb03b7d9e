package jsonschema

import (
	"encoding/json"
	"fmt"
	"strings"
)

const notAllowed = "not allowed by the schema"

func withArticle(typeName string) string {
	switch typeName {
	case "null":
		return typeName
	case "integer", "object", "array":
		return "an " + typeName
	}
	return "a " + typeName
}

func counted(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}

func quoted(schemaValue any) string {
	text, _ := json.Marshal(schemaValue) // it was parsed from JSON
	return shortened(string(text))
}

func shortened(text string) string {
	const most = 200
	if len(text) > most {
		return strings.ToValidUTF8(text[:most], "") + "…"
	}
	return text
}
