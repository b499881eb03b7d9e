package jsonschema

import (
	"encoding/json"
	"fmt"
	"math/big"
	"strings"

	santhosh "github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
)

// rule words a failure from the schema's side alone. The library's own messages quote the payload.
func rule(failure santhosh.ErrorKind) string { //nolint:gocyclo // one case for each keyword
	switch k := failure.(type) {
	case *kind.Type:
		wanted := make([]string, len(k.Want))
		for i, name := range k.Want {
			wanted[i] = withArticle(name)
		}
		return "expected " + strings.Join(wanted, " or ") + ", found " + withArticle(k.Got)
	case *kind.Const:
		return "must be " + quoted(k.Want)
	case *kind.Enum:
		return "must be one of " + quoted(k.Want)
	case *kind.Format:
		return "not a valid " + k.Want
	case *kind.Required:
		return "required field is missing"
	case *kind.Dependency:
		return "required when " + quoted(k.Prop) + " is present"
	case *kind.DependentRequired:
		return "required when " + quoted(k.Prop) + " is present"
	case *kind.AdditionalProperties, *kind.FalseSchema:
		return "not allowed by the schema"
	case *kind.PropertyNames:
		return "name is not allowed by propertyNames"
	case *kind.MinProperties:
		return "must have at least " + counted(k.Want, "member")
	case *kind.MaxProperties:
		return "must have at most " + counted(k.Want, "member")
	case *kind.MinItems:
		return "must have at least " + counted(k.Want, "item")
	case *kind.MaxItems:
		return "must have at most " + counted(k.Want, "item")
	case *kind.AdditionalItems:
		return "has more items than the schema lists"
	case *kind.UniqueItems:
		return fmt.Sprintf("items %d and %d are equal", k.Duplicates[0], k.Duplicates[1])
	case *kind.Contains:
		return "must have an item that matches contains"
	case *kind.MinContains:
		return "must have at least " + counted(k.Want, "item") + " matching contains"
	case *kind.MaxContains:
		return "must have at most " + counted(k.Want, "item") + " matching contains"
	case *kind.MinLength:
		return "must have at least " + counted(k.Want, "character")
	case *kind.MaxLength:
		return "must have at most " + counted(k.Want, "character")
	case *kind.Pattern:
		return "does not match the pattern " + shortened(k.Want)
	case *kind.Minimum:
		return "must be at least " + decimal(k.Want)
	case *kind.Maximum:
		return "must be at most " + decimal(k.Want)
	case *kind.ExclusiveMinimum:
		return "must be more than " + decimal(k.Want)
	case *kind.ExclusiveMaximum:
		return "must be less than " + decimal(k.Want)
	case *kind.MultipleOf:
		return "must be a multiple of " + decimal(k.Want)
	case *kind.Not:
		return `must not match the schema under "not"`
	case *kind.AnyOf:
		return "matches no schema of anyOf"
	case *kind.OneOf:
		if len(k.Subschemas) == 0 {
			return "matches no schema of oneOf"
		}
		return fmt.Sprintf("matches both schemas %d and %d of oneOf", k.Subschemas[0], k.Subschemas[1])
	case *kind.RefCycle:
		return "the schema's $ref leads back to itself"
	}
	return "does not match the schema"
}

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

func decimal(number *big.Rat) string {
	places, _ := number.FloatPrec()
	return shortened(number.FloatString(places))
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
