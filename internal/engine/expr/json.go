package expr

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/security"
)

// decode returns JSON as CEL takes it. A whole number keeps all its digits, and
// with exactDecimals so does any other.
func decode(data json.RawMessage, exactDecimals bool) (any, error) {
	var value any
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	err := decoder.Decode(&value)
	return withNumbers(value, exactDecimals), err
}

func withNumbers(value any, exactDecimals bool) any {
	switch v := value.(type) {
	case json.Number:
		return number(string(v), exactDecimals)
	case []any:
		for i := range v {
			v[i] = withNumbers(v[i], exactDecimals)
		}
	case map[string]any:
		for key := range v {
			v[key] = withNumbers(v[key], exactDecimals)
		}
	}
	return value
}

func number(written string, exactDecimals bool) ref.Val {
	if whole, err := strconv.ParseInt(written, 10, 64); err == nil {
		return types.Int(whole)
	}
	if whole, err := strconv.ParseUint(written, 10, 64); err == nil {
		return types.Uint(whole)
	}
	f, _ := strconv.ParseFloat(written, 64) // Out of range, it is an infinity, which compares as it should.
	decimal := strings.ContainsAny(written, ".eE")
	if decimal && (!exactDecimals || significant(written) == significant(strconv.FormatFloat(f, 'e', -1, 64))) {
		return types.Double(f)
	}
	return longNumber{types.Double(f), written}
}

// significant returns the digits of a number, without its sign, point, exponent and outer zeros.
func significant(written string) string {
	digits, _, _ := strings.Cut(strings.ToLower(written), "e")
	return strings.Trim(strings.Replace(digits, ".", "", 1), "-0")
}

// A longNumber has more digits than CEL's types hold. It keeps them when it is
// passed on, tested for equality or made a string. Arithmetic rounds it or fails.
type longNumber struct {
	types.Double
	written string
}

func (n longNumber) Equal(other ref.Val) ref.Val {
	o, ok := other.(longNumber)
	return types.Bool(ok && n.Double == o.Double && significant(n.written) == significant(o.written))
}

func (n longNumber) ConvertToType(t ref.Type) ref.Val {
	if t == types.StringType {
		return types.String(n.written)
	}
	return n.Double.ConvertToType(t)
}

var errTooLarge = fmt.Errorf("it makes a value of more than %d MiB, or of more than %d levels", spec.MaxResult>>20, spec.MaxNesting)

// encode returns a value as JSON, with its keys sorted. CEL's own conversion
// rounds large numbers, and has no limit on a list that holds one text many times.
func encode(v ref.Val) (json.RawMessage, error) {
	var e encoder
	err := e.write(v, 0)
	return e.Bytes(), err
}

type encoder struct {
	bytes.Buffer
	// measuring has it pass over a value that JSON cannot hold.
	measuring bool
}

func (e *encoder) write(value ref.Val, depth int) error {
	var err error
	switch v := value.(type) {
	case traits.Mapper, traits.Lister:
		err = e.writeParts(v, depth+1)
	case types.Null:
		e.WriteString("null")
	case longNumber:
		e.WriteString(v.written)
	case types.Bool, types.Int, types.Uint:
		fmt.Fprint(e, v.Value())
	case types.Double:
		data, _ := json.Marshal(float64(v)) // It fails only as below.
		if e.Write(data); math.IsNaN(float64(v)) || math.IsInf(float64(v), 0) {
			err = e.refuse(errors.New("it gives a number that is not finite"))
		}
	case types.String, types.Timestamp, types.Duration:
		s, _ := v.ConvertToType(types.StringType).Value().(string)
		e.Write(security.Text(s, security.Taint{}).JSON())
	default:
		data, _ := v.Value().([]byte)
		e.Write(data)
		err = e.refuse(fmt.Errorf("it gives a value of type %s, which JSON cannot hold", v.Type().TypeName()))
	}
	if err == nil && e.Len() > spec.MaxResult {
		return errTooLarge
	}
	return err
}

func (e *encoder) refuse(err error) error {
	if e.measuring {
		return nil
	}
	return err
}

func (e *encoder) writeParts(v ref.Val, depth int) error {
	if depth > spec.MaxNesting {
		return errTooLarge
	}
	object, isObject := v.(traits.Mapper)
	brackets := "[]"
	if isObject {
		brackets = "{}"
	}
	e.WriteByte(brackets[0])
	parts := ordered(v).(traits.Iterable).Iterator()
	for first := true; parts.HasNext() == types.True; first = false {
		if !first {
			e.WriteByte(',')
		}
		part := parts.Next()
		if isObject {
			if part.Type() != types.StringType && !e.measuring {
				return fmt.Errorf("it gives an object with a key of type %s; write string(key)", part.Type().TypeName())
			}
			if err := e.write(part, depth); err != nil {
				return err
			}
			e.WriteByte(':')
			part = object.Get(part)
		}
		if err := e.write(part, depth); err != nil {
			return err
		}
	}
	return e.WriteByte(brackets[1])
}
