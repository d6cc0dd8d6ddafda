// Package graph declares what a run may do: its tools, its agents, the edges
// between them, and the labels on all that goes in and out.
//
// Call [New] with nodes ([Agent], [Step]) and edges ([Edge], [OnError], [Loop]).
// Make tools from Go functions with [Tool], and from other graphs with [Peer].
// Host the result with package worker, or test it with package weirtest.
//
// # Selectors
//
// A node names what it reads with a selector: "input" or an earlier node's name,
// then keys and indexes, as in "input.city" or "search.hotels.0". In a map,
// "item" is the current item, and "error.NODE" is the text of a node's failure.
// What is absent, or comes from a node that was skipped or failed, is null.
//
// # Struct tags
//
// Schemas are inferred from Go types. A field is required unless its json tag
// says omitempty or omitzero, and a jsonschema tag describes it to the model.
// Input, arguments and answers are validated by their validate tags (see
// go-playground/validator), then by a method Validate() error, if there is one.
//
// In a graph's input and a tool's result, a weir tag labels a field higher, with
// any of untrusted, private and user_identity. It may add hidden, which keeps
// the field out of a model's sight even when hiding is off, and in an input
// scan, which refuses a run whose field reads like an injection. Tags are read
// from declared types, so a struct inside an any needs [Raise] or [ReturnsAt].
package graph

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/weir/weir/internal/engine/spec"
)

// A Graph takes an In and gives an Out. It is immutable, and safe for concurrent use.
type Graph[In, Out any] struct{ handle }

type handle = spec.Handle

// Any is a [*Graph] of any input and output.
type Any interface {
	spec.Holder
	Name() string
	Close() error
}

// Name returns the graph's name, which is also its workflow type.
func (g *Graph[In, Out]) Name() string { return spec.Of(g).Name }

// Close releases what the graph's tools hold, such as MCP servers that a YAML file started.
func (g *Graph[In, Out]) Close() error {
	var errs []error
	for _, c := range spec.Of(g).Closers {
		errs = append(errs, c.Close())
	}
	return errors.Join(errs...)
}

// An Option is a node, an edge or a setting of a graph.
type Option interface{ applyGraph(*builder) }

type option func(*builder)

func (o option) applyGraph(b *builder) { o(b) }

// builder collects a graph, and the faults found before it can be validated as a whole.
type builder struct {
	*spec.Graph
	tools  map[string]*ToolDef
	faults []spec.Fault
}

func (b *builder) note(where, name string, err error) {
	if err != nil {
		b.faults = append(b.faults, spec.Fault{Where: where, Name: name, Detail: err.Error()})
	}
}

func (b *builder) selector(where, name, s string) spec.Selector {
	sel, err := spec.ParseSelector(s)
	if err != nil {
		b.note(where, name, err)
		return spec.Selector{Root: spec.InputRoot} // A valid stand-in, so that this mistake is reported only once.
	}
	return sel
}

// New builds a graph, or returns an error that lists all that is wrong with it.
// The options must include [Input]. Nodes that no edge leads to start at once.
func New[In, Out any](name string, options ...Option) (*Graph[In, Out], error) {
	b := &builder{Graph: spec.New(name), tools: map[string]*ToolDef{}}
	var err error
	b.Input.Schema, err = spec.SchemaFor(reflect.TypeFor[In]())
	b.note("input", "", err)
	declared, err := readTags(reflect.TypeFor[In]())
	b.note("input", "", err)
	b.Input.Marks, b.Input.Scan = declared.marks, declared.scan
	for _, o := range options {
		o.applyGraph(b)
	}
	b.checkAnswer(reflect.TypeFor[Out]())
	if err := b.Build(b.faults...); err != nil {
		return nil, err
	}
	g := new(Graph[In, Out])
	spec.Put(g, b.Graph)
	return g, nil
}

// checkAnswer refuses a graph whose result is an agent's answer of another
// type, which would otherwise show only after a run had had its effects.
func (b *builder) checkAnswer(out reflect.Type) {
	want, err := spec.SchemaFor(out)
	for i, n := range b.Nodes {
		last := b.Output.IsZero() && i == len(b.Nodes)-1
		if err == nil && (last || b.Output.String() == n.Name) && n.Agent != nil && n.Each == nil && !n.Agent.Answer.Gives(want) {
			b.note("output", "", fmt.Errorf("the graph gives a %s, which is not what %s answers with; add graph.Answer[%[1]s]()", out, n.Name))
		}
	}
}

// Output selects the run's result. The default is the output of the last node.
func Output(selector string) Option {
	return option(func(b *builder) { b.Output = b.selector("output", "", selector) })
}

// FieldError is what a Validate method returns to name the field at fault.
func FieldError(field, detail string) error { return spec.Problem{Field: field, Detail: detail} }
