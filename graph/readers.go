package graph

import "github.com/weir/weir/internal/engine/spec"

// Readers says who may read the parts of a tool's result at path, or with "" all
// of it. Each of names leads to a name or a list of them: from that part, as
// "sender" does, or from the run's input, as "input.customer" does. Such data is
// at least private, and goes only to a tool whose [Audience] are all its readers.
func Readers(path string, names ...string) ToolOption {
	return toolOption(func(t toolBuilder) error {
		rule, err := readerRule(path, names)
		t.Readers = append(t.Readers, rule)
		return err
	})
}

// InputReaders is [Readers] for a part of the run's input.
func InputReaders(path string, names ...string) Option {
	return option(func(b *builder) {
		rule, err := readerRule(path, names)
		b.Input.Readers = append(b.Input.Readers, rule)
		b.note("input", "", err)
	})
}

func readerRule(path string, names []string) (spec.ReaderRule, error) {
	paths, err := parsePaths(append([]string{path}, names...))
	return spec.ReaderRule{Path: paths[0], Names: paths[1:]}, err
}

// Audience names the arguments, or facts, that say who will receive a call: list
// them all. If each of those people is a reader of all that the call depends on,
// it may be above the tool's [Cap]. Names are compared exactly, case included.
func Audience(arguments ...string) ToolOption {
	return declare(func(t *spec.Tool) { t.Audience = append(t.Audience, arguments...) })
}

// AnyReaders lets a tool receive data whoever its [Readers] are, up to its [Cap].
// Declare it for a tool that shows nothing to anybody, such as your own database.
func AnyReaders() ToolOption { return declare(func(t *spec.Tool) { t.Policy.AnyReaders = true }) }
