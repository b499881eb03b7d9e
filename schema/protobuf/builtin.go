package protobuf

import (
	"embed"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	// Each of these adds its file to protoregistry.GlobalFiles.
	_ "google.golang.org/genproto/googleapis/type/calendarperiod"
	_ "google.golang.org/genproto/googleapis/type/color"
	_ "google.golang.org/genproto/googleapis/type/date"
	_ "google.golang.org/genproto/googleapis/type/datetime"
	_ "google.golang.org/genproto/googleapis/type/dayofweek"
	_ "google.golang.org/genproto/googleapis/type/decimal"
	_ "google.golang.org/genproto/googleapis/type/expr"
	_ "google.golang.org/genproto/googleapis/type/fraction"
	_ "google.golang.org/genproto/googleapis/type/interval"
	_ "google.golang.org/genproto/googleapis/type/latlng"
	_ "google.golang.org/genproto/googleapis/type/localized_text"
	_ "google.golang.org/genproto/googleapis/type/money"
	_ "google.golang.org/genproto/googleapis/type/month"
	_ "google.golang.org/genproto/googleapis/type/phone_number"
	_ "google.golang.org/genproto/googleapis/type/postaladdress"
	_ "google.golang.org/genproto/googleapis/type/quaternion"
	_ "google.golang.org/genproto/googleapis/type/timeofday"
)

//go:embed confluent
var confluentFiles embed.FS

func isBuiltIn(path string) bool {
	_, err := confluentFiles.ReadFile(path)
	return err == nil || linkedFile(path, "google/protobuf/") != nil || linkedFile(path, "google/type/") != nil
}

// linkedFile is the file at path that is part of this program, if it is in the folder.
func linkedFile(path, folder string) protoreflect.FileDescriptor {
	if !strings.HasPrefix(path, folder) {
		return nil
	}
	file, _ := protoregistry.GlobalFiles.FindFileByPath(path)
	return file
}
