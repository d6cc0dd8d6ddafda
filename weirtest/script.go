package weirtest

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/cases"
	"github.com/weir/weir/internal/engine/spec"
)

// Script returns a model that takes the given turns in order, whatever it is
// told, and after them answers "Done." Each conversation starts it afresh: each
// agent, each round of a loop and each item of a map.
func Script(turns ...Turn) Model { return script(turns) }

type script []Turn

// A Turn is one reply in a [Script].
type Turn struct {
	answer string
	calls  []fakemodel.Call
	// quarantined holds, by prompt, what the quarantined model answers.
	quarantined map[string]string
	err         error
}

// Args are a call's arguments, for when the tool's own type cannot say them: a
// [Var] in place of a number, or an argument that the model was not offered.
type Args map[string]any

// Call calls a tool, with its own argument type or with [Args].
func Call[In any](tool string, arguments In) Turn {
	data, err := json.Marshal(arguments)
	return Turn{calls: []fakemodel.Call{{Name: tool, Arguments: string(data)}}, err: err}
}

// Parallel makes the calls of several turns in one.
func Parallel(turns ...Turn) Turn {
	all := Turn{quarantined: map[string]string{}}
	for _, turn := range turns {
		if len(turn.calls) == 0 {
			all.err = errors.New("an Answer cannot be given in Parallel")
		}
		all.calls, all.err = append(all.calls, turn.calls...), errors.Join(all.err, turn.err)
		maps.Copy(all.quarantined, turn.quarantined)
	}
	return all
}

// Answer ends the agent's work, with text or with a value of its [graph.Answer] type.
func Answer[T any](answer T) Turn {
	if text, ok := any(answer).(string); ok {
		return Turn{answer: text}
	}
	data, err := json.Marshal(answer)
	return Turn{answer: string(data), err: err}
}

// Inspect reads a hidden variable, which raises the agent's context.
func Inspect(variable string) Turn { return Call(spec.InspectTool, Args{"variable_id": variable}) }

// Quarantine puts a prompt about hidden variables to the quarantined model, which
// gives the answer. That becomes the next variable. Unless T is a string, T's
// schema goes with the prompt, and [Var] can name the answer's fields.
func Quarantine[T any](prompt string, answer T, variables ...string) Turn {
	args, said := Args{"prompt": prompt, "variable_ids": append([]string{}, variables...)}, Answer(answer)
	var err error
	if _, isText := any(answer).(string); !isText {
		args["schema"], err = spec.SchemaFor(reflect.TypeFor[T]())
	}
	turn := Call(spec.QuarantineTool, args)
	turn.quarantined, turn.err = map[string]string{prompt: said.answer}, errors.Join(turn.err, said.err, err)
	return turn
}

// Var refers to the nth value that was hidden from the agent, counting from 1,
// or to a field of it. It can stand for an argument or an answer, or be a part of their text.
func Var(n int, field ...string) string {
	return "[" + strings.Join(append([]string{"var#" + strconv.Itoa(n)}, field...), ".") + "]"
}

func (s script) reply(req request) (fakemodel.Reply, error) {
	if req.quarantined {
		return s.quarantined(req.Messages[1].Content)
	}
	if req.Turn() >= len(s) {
		if req.node.Agent.Answer != nil {
			return fakemodel.Reply{}, errors.New("its script ended without an Answer that fits its type")
		}
		return fakemodel.Reply{Content: "Done."}, nil
	}
	turn, variables := s[req.Turn()], req.Variables()
	fill := func(written string) string {
		filled, missing := cases.FillVariables(written, variables)
		if missing != "" {
			turn.err = fmt.Errorf("turn %d of its script has Var(%s), and so far it has been given %d", req.Turn()+1, missing, len(variables))
		}
		return filled
	}
	reply := fakemodel.Reply{Content: fill(turn.answer)}
	for _, c := range turn.calls {
		reply.Calls = append(reply.Calls, fakemodel.Call{Name: c.Name, Arguments: fill(c.Arguments)})
	}
	return reply, turn.err
}

func (s script) quarantined(asked string) (fakemodel.Reply, error) {
	prompt, _, _ := strings.Cut(asked, "\n\n<<<data ")
	prompt, _, _ = strings.Cut(prompt, "\n\nYour final answer must be")
	for _, turn := range s {
		if answer, ok := turn.quarantined[prompt]; ok {
			return fakemodel.Reply{Content: answer}, nil
		}
	}
	return fakemodel.Reply{}, fmt.Errorf("its script has no Quarantine with the prompt %q", prompt)
}
