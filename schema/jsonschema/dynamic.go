package jsonschema

import (
	"maps"
	"strings"

	santhosh "github.com/santhosh-tekuri/jsonschema/v6"
)

// A resource is a document, or a part of one that has its own $id.
type resource struct {
	anchors map[string]*node // the dynamic ones
}

// anchorOf names a schema's dynamic anchor, or gives "". That of draft 2019-09 has no name of its own.
func anchorOf(s *santhosh.Schema) string {
	if s.RecursiveAnchor && s.DraftVersion == 2019 {
		return "$recursiveAnchor"
	}
	return s.DynamicAnchor
}

// A scope is what the dynamic anchors mean on one way through the schema. Each scope exists once
// in a checker, so it can be part of the key of a remembered verdict.
type scope struct {
	anchors map[string]*node
	inner   map[*resource]*scope
}

func (s *scope) enter(r *resource) *scope {
	if inner := s.inner[r]; inner != nil {
		return inner
	}
	inner := &scope{anchors: maps.Clone(r.anchors)}
	if maps.Copy(inner.anchors, s.anchors); len(inner.anchors) == len(s.anchors) {
		inner = s
	}
	if s.inner == nil {
		s.inner = map[*resource]*scope{}
	}
	s.inner[r] = inner
	return inner
}

// resources finds a schema's resources and their anchors, which the library keeps to itself.
type resources struct {
	compiler   *santhosh.Compiler
	documents  map[string]any // by address; the drafts' metaschemas are not among them
	byLocation map[string]*resource
}

// around gives the resource that a schema is in, or nil if that has no dynamic anchor.
func (rs *resources) around(s *santhosh.Schema, compile func(*santhosh.Schema) *node) *resource {
	if address := withoutFragment(s.Location); rs.byLocation[address+"#"] == nil {
		rs.addDocument(address, compile)
	}
	if r := rs.at(s.Location); len(r.anchors) > 0 {
		return r
	}
	return nil
}

func (rs *resources) at(location string) *resource {
	for rs.byLocation[location] == nil {
		location = location[:strings.LastIndexByte(location, '/')]
	}
	return rs.byLocation[location]
}

func (rs *resources) addDocument(address string, compile func(*santhosh.Schema) *node) {
	rs.byLocation[address+"#"] = &resource{anchors: map[string]*node{}}
	pointers := []string{""}
	eachObject(rs.documents[address], address, "", func(members map[string]any, _, pointer string) {
		if pointer != "" && (idOf(members) != "" || members["$dynamicAnchor"] != nil) {
			pointers = append(pointers, pointer)
		}
	})
	var anchored []*santhosh.Schema
	for _, pointer := range pointers {
		s, err := rs.compiler.Compile(address + "#" + pointer)
		if err != nil {
			continue // nothing leads to it, or the whole schema would have been refused
		}
		if s.ID != "" {
			rs.byLocation[s.Location] = &resource{anchors: map[string]*node{}}
		}
		if anchor := anchorOf(s); anchor != "" {
			rs.at(s.Location).anchors[anchor], anchored = nil, append(anchored, s)
		}
	}
	// Only now, since compiling a schema asks for its resource.
	for _, s := range anchored {
		rs.at(s.Location).anchors[anchorOf(s)] = compile(s)
	}
}
