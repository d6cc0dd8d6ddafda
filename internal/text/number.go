package text

import (
	"bytes"
	"encoding/json"
	"iter"
	"math"
	"math/big"
	"reflect"
	"strconv"
	"strings"
)

// maxDigits bounds a number's length, since arithmetic on a longer one is slow.
const maxDigits = 400

// Exact returns the value of n's digits, unless n is very long or far outside the range of a float64.
func Exact(n json.Number) (*big.Rat, bool) {
	_, exponent, _ := strings.Cut(strings.ToLower(string(n)), "e")
	if _, err := n.Float64(); err != nil || len(n) > maxDigits || len(strings.TrimLeft(exponent, "+-0")) > 3 {
		return nil, false
	}
	return new(big.Rat).SetString(string(n))
}

// Large reports whether n is so large that a float64 cannot tell it from the next whole number.
func Large(n json.Number) bool {
	f, _ := n.Float64() // Out of range, it is an infinity.
	return math.Abs(f) >= 1<<53
}

// Rounds reports whether n would be another number once written from a float64.
func Rounds(n json.Number) bool {
	f, _ := n.Float64()
	written, _ := json.Marshal(f) // An infinity gives nothing, which is no number.
	before, okBefore := Exact(n)
	after, okAfter := Exact(json.Number(written))
	return !okBefore || !okAfter || before.Cmp(after) != 0
}

// AnyNumber reports whether test is true of some number in JSON.
func AnyNumber(data []byte, test func(json.Number) bool) bool {
	for n := range numbers(data) {
		if test(n) {
			return true
		}
	}
	return false
}

func numbers(data []byte) iter.Seq[json.Number] {
	return func(yield func(json.Number) bool) {
		for i, quoted := 0, false; i < len(data); i++ {
			switch c := data[i]; {
			case c == '\\':
				i++
			case c == '"':
				quoted = !quoted
			case !quoted && c >= '0' && c <= '9':
				end := len(data) - len(bytes.TrimLeft(data[i:], "0123456789.eE+-"))
				if !yield(json.Number(data[i:end])) {
					return
				}
				i = end - 1
			}
		}
	}
}

// UnmarshalExact is [json.Unmarshal], but a [Large] number that is decoded into
// an interface is a json.Number, which keeps its digits. Others are still a float64.
func UnmarshalExact[T any](data []byte, into *T) error {
	if !AnyNumber(data, Large) || !json.Valid(data) {
		return json.Unmarshal(data, into)
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(into); err != nil {
		return err
	}
	smallToFloat(reflect.ValueOf(into))
	return nil
}

func smallToFloat(v reflect.Value) {
	switch v.Kind() {
	case reflect.Interface:
		if !v.CanSet() {
			return
		}
		if n, ok := v.Interface().(json.Number); ok && !Large(n) && v.NumMethod() == 0 {
			f, _ := n.Float64()
			v.Set(reflect.ValueOf(f))
			return
		}
		smallToFloat(v.Elem())
	case reflect.Pointer:
		smallToFloat(v.Elem())
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() || field.Anonymous {
				smallToFloat(value)
			}
		}
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			smallToFloat(v.Index(i))
		}
	case reflect.Map:
		for entries := v.MapRange(); v.CanInterface() && entries.Next(); {
			value := reflect.New(v.Type().Elem()).Elem()
			value.Set(entries.Value())
			smallToFloat(value)
			v.SetMapIndex(entries.Key(), value)
		}
	}
}

// Money writes an amount with two to six decimal places. It names no currency, since prices name none.
func Money(amount float64) string {
	s := strconv.FormatFloat(amount, 'f', 6, 64)
	return s[:len(s)-4] + strings.TrimRight(s[len(s)-4:], "0")
}
