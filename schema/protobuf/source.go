package protobuf

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/ast"
	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/outboxrouter/outbox-router/schema"
)

// rootPath names the schema itself in errors. No import is likely to be spelt so.
const rootPath = "<schema>"

// Imports lists the paths that a schema imports, except those that registries know by themselves.
func Imports(text string) ([]string, error) {
	parsed, err := parse(rootPath, text)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(parsed.FileDescriptorProto().GetDependency(), isBuiltIn), nil
}

func parse(path, text string) (parser.Result, error) {
	handler := reporter.NewHandler(nil)
	file, err := parser.Parse(path, strings.NewReader(text), handler)
	if err != nil {
		return nil, err
	}
	return parser.ResultFromAST(file, false, handler)
}

// link compiles a schema, whose imports can reach the references and the built-in files, and no disk.
func link(text string, references []schema.Reference) (protoreflect.FileDescriptor, error) {
	texts := map[string]string{}
	for _, reference := range references {
		texts[reference.Name] = reference.Text
	}
	texts[rootPath] = text
	resolve := func(path string) (protocompile.SearchResult, error) {
		if file := linkedFile(path, "google/protobuf/"); file != nil {
			return protocompile.SearchResult{Desc: file}, nil
		}
		if text, ok := texts[path]; ok {
			return sourceOf(path, text)
		}
		if file := linkedFile(path, "google/type/"); file != nil {
			return protocompile.SearchResult{Desc: file}, nil
		}
		if text, err := confluentFiles.ReadFile(path); err == nil {
			return sourceOf(path, string(text))
		}
		return protocompile.SearchResult{}, errors.New("no reference is named " + path + "; register it as one")
	}
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(protocompile.ResolverFunc(resolve))}
	files, err := compiler.Compile(context.Background(), rootPath)
	if err != nil {
		return nil, err
	}
	return files[0], nil
}

// sourceOf hands a file to the compiler. Confluent's Java serializer registers a map as a message
// with `option map_entry = true`, which the compiler takes in a descriptor but not in text.
func sourceOf(path, text string) (protocompile.SearchResult, error) {
	parsed, err := parse(path, text)
	if err != nil {
		return protocompile.SearchResult{}, err
	}
	if file := parsed.FileDescriptorProto(); markMapEntries(file.GetMessageType()) {
		return protocompile.SearchResult{Proto: file}, nil
	}
	return protocompile.SearchResult{AST: parsed.AST()}, nil
}

func markMapEntries(messages []*descriptorpb.DescriptorProto) (marked bool) {
	for _, message := range messages {
		at := slices.IndexFunc(message.GetOptions().GetUninterpretedOption(), func(option *descriptorpb.UninterpretedOption) bool {
			return option.GetName()[0].GetNamePart() == "map_entry" && option.GetIdentifierValue() == "true"
		})
		if options := message.GetOptions(); at >= 0 {
			options.UninterpretedOption = slices.Delete(options.UninterpretedOption, at, at+1)
			options.MapEntry, marked = new(true), true
		}
		marked = markMapEntries(message.GetNestedType()) || marked
	}
	return marked
}

// A declaration is a message as the registered text has it.
type declaration struct {
	name    protoreflect.FullName
	indexes []byte // as they are written after the schema id
}

// declarations numbers the messages as Confluent does: by their place among those written out in
// the text. Enums do not count, nor the messages that a compiler makes up for maps and groups.
func declarations(text string) ([]declaration, error) {
	parsed, err := parse(rootPath, text)
	if err != nil {
		return nil, err
	}
	var all []declaration
	var walk func(messages []*descriptorpb.DescriptorProto, scope protoreflect.FullName, parent []int64)
	walk = func(messages []*descriptorpb.DescriptorProto, scope protoreflect.FullName, parent []int64) {
		var position int64
		for _, message := range messages {
			if _, written := parsed.MessageNode(message).(*ast.MessageNode); written {
				name, path := scope.Append(protoreflect.Name(message.GetName())), append(slices.Clip(parent), position)
				all = append(all, declaration{name, encodeIndexes(path)})
				walk(message.GetNestedType(), name, path)
				position++
			}
		}
	}
	file := parsed.FileDescriptorProto()
	walk(file.GetMessageType(), protoreflect.FullName(file.GetPackage()), nil)
	return all, nil
}

func encodeIndexes(path []int64) []byte {
	if len(path) == 1 && path[0] == 0 {
		return []byte{0}
	}
	encoded := binary.AppendVarint(nil, int64(len(path)))
	for _, index := range path {
		encoded = binary.AppendVarint(encoded, index)
	}
	return encoded
}

// cutIndexes takes the message indexes from the start of a body, and gives them as encodeIndexes would.
func cutIndexes(body []byte) (indexes, rest []byte, ok bool) {
	next := func() int64 {
		value, size := binary.Varint(body)
		if size <= 0 {
			return -1
		}
		body = body[size:]
		return value
	}
	const deepest = 100 // compilers allow less
	count := next()
	if count < 0 || count > deepest {
		return nil, nil, false
	}
	path := make([]int64, max(count, 1))
	for i := range count {
		path[i] = next()
	}
	return encodeIndexes(path), body, true
}
