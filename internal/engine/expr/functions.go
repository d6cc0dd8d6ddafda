package expr

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/cost"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/text"
)

// The rewriter puts in calls of these two functions. No author can write their names.
const (
	orderedFunction = "@ordered"
	boundedFunction = "@bounded"
)

// expanding gives, for each function that copies all the parts of a list, the
// place of that list among its target and arguments. CEL counts the cost of a
// call only after it, when the memory has been taken.
var expanding = map[string]int{"join": 0, "flatten": 0, "format": 1}

func functions() []cel.EnvOption {
	same, str := cel.TypeParamType("T"), cel.StringType
	return []cel.EnvOption{
		cel.Function(orderedFunction, cel.Overload(orderedFunction, []*cel.Type{same}, same, cel.UnaryBinding(ordered))),
		cel.Function(boundedFunction, cel.Overload(boundedFunction, []*cel.Type{same}, same, cel.UnaryBinding(bounded))),
		cel.Function("parseJSON", cel.Overload("parseJSON", []*cel.Type{str}, cel.DynType, cel.UnaryBinding(parseJSON))),
		cel.Function("toJSON", cel.Overload("toJSON", []*cel.Type{cel.DynType}, str, cel.UnaryBinding(toJSON))),
		cel.Function("sum", cel.Overload("sum", []*cel.Type{cel.ListType(cel.DynType)}, cel.DynType, cel.UnaryBinding(sum))),
		// These take the place of the library's own, whose results can be as large as the product of their arguments.
		cel.Function("replace",
			cel.MemberOverload("string_replace_string_string", []*cel.Type{str, str, str}, str, cel.FunctionBinding(replace)),
			cel.MemberOverload("string_replace_string_string_int", []*cel.Type{str, str, str, cel.IntType}, str, cel.FunctionBinding(replace))),
		cel.Function("join", cel.MemberOverload("list_join_string", []*cel.Type{cel.ListType(str), str}, str, cel.BinaryBinding(join))),
	}
}

func functionCosts() cel.ProgramOption {
	size := func(v ref.Val) (n uint64) {
		if sized, ok := v.(traits.Sizer); ok {
			n = uint64(sized.Size().(types.Int))
		}
		return 1 + n
	}
	return cel.CostTrackerOptions(
		cost.OverloadTracker("parseJSON", func(args []ref.Val, _ ref.Val) *uint64 { return new(1 + size(args[0])/10) }),
		cost.OverloadTracker("toJSON", func(_ []ref.Val, result ref.Val) *uint64 { return new(1 + size(result)/10) }),
		cost.OverloadTracker("sum", func(args []ref.Val, _ ref.Val) *uint64 { return new(size(args[0])) }),
		cost.OverloadTracker(orderedFunction, func(_ []ref.Val, result ref.Val) *uint64 {
			if _, sorted := result.(sortedMap); sorted {
				return new(size(result))
			}
			return new(uint64(0))
		}),
	)
}

// ordered has a loop over an object take its keys in order. A call is prepared
// again after its approval, and must then come out the same.
func ordered(v ref.Val) ref.Val {
	if object, ok := v.(traits.Mapper); ok {
		return sortedMap{object}
	}
	return v
}

type sortedMap struct{ traits.Mapper }

func (m sortedMap) Iterator() traits.Iterator {
	var keys []ref.Val
	for each := m.Mapper.Iterator(); each.HasNext() == types.True; {
		keys = append(keys, each.Next())
	}
	slices.SortFunc(keys, func(a, b ref.Val) int {
		if first, ok := a.(traits.Comparer); ok && a.Type() == b.Type() {
			order, _ := first.Compare(b).(types.Int)
			return int(order)
		}
		return cmp.Compare(a.Type().TypeName(), b.Type().TypeName())
	})
	return types.NewRefValList(types.DefaultTypeAdapter, keys).Iterator()
}

// bounded returns v, unless it is too large once each of its parts is written out.
func bounded(v ref.Val) ref.Val {
	if err := (&encoder{measuring: true}).write(v, 0); err != nil {
		return types.WrapErr(err)
	}
	return v
}

func parseJSON(v ref.Val) ref.Val {
	data := []byte(v.(types.String))
	if spec.CheckSize(data, spec.MaxResult) != nil {
		return types.WrapErr(errTooLarge)
	}
	if err := text.CheckJSON(data); err != nil {
		return types.WrapErr(fmt.Errorf("parseJSON: %w", err))
	}
	value, _ := decode(data, true) // It has been checked.
	return types.DefaultTypeAdapter.NativeToValue(value)
}

func toJSON(v ref.Val) ref.Val {
	data, err := encode(v)
	if err != nil {
		return types.WrapErr(err)
	}
	return types.String(data)
}

func replace(args ...ref.Val) ref.Val {
	s, from, to := string(args[0].(types.String)), string(args[1].(types.String)), string(args[2].(types.String))
	times := int64(strings.Count(s, from))
	if len(args) > 3 && args[3].(types.Int) >= 0 {
		times = min(times, int64(args[3].(types.Int)))
	}
	if times*int64(len(to)-len(from)) > spec.MaxResult {
		return types.WrapErr(errTooLarge)
	}
	return types.String(strings.Replace(s, from, to, int(times)))
}

func join(list, separator ref.Val) ref.Val {
	var parts []string
	for each := list.(traits.Lister).Iterator(); each.HasNext() == types.True; {
		part, ok := each.Next().(types.String)
		if !ok {
			return types.NewErr("join takes a list of strings")
		}
		parts = append(parts, string(part))
	}
	between := string(separator.(types.String))
	if int64(len(parts)-1)*int64(len(between)) > spec.MaxResult {
		return types.WrapErr(errTooLarge)
	}
	return types.String(strings.Join(parts, between))
}

// sum adds up a list of numbers. The result is an int if all of them are, and an int that overflows is an error.
func sum(list ref.Val) ref.Val {
	var total ref.Val = types.IntZero
	for each := list.(traits.Lister).Iterator(); each.HasNext() == types.True && !types.IsError(total); {
		n := each.Next()
		if n.Type() != types.IntType && n.Type() != types.DoubleType {
			return types.NewErr("sum takes a list of numbers")
		}
		if n.Type() != total.Type() {
			n, total = n.ConvertToType(types.DoubleType), total.ConvertToType(types.DoubleType)
		}
		total = total.(traits.Adder).Add(n)
	}
	return total
}
