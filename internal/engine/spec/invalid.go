package spec

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/go-playground/validator/v10"
)

// A Problem is one thing that is wrong with some data.
type Problem struct {
	// Field is empty when the data is wrong as a whole.
	Field  string `json:"field"`
	Detail string `json:"detail"`

	quotes bool // Field or Detail may repeat some of the data.
}

func (p Problem) Error() string {
	if p.Field == "" {
		return p.Detail
	}
	return p.Field + ": " + p.Detail
}

// InvalidError lists what is wrong with some data. Its text is for whoever
// supplied that data.
type InvalidError struct {
	Problems []Problem

	names []string // The fields that the schema declares.
}

func invalid(problems ...Problem) *InvalidError { return &InvalidError{Problems: problems} }

func (e *InvalidError) Error() string {
	lines := make([]string, len(e.Problems))
	for i, p := range e.Problems {
		lines[i] = p.Error()
	}
	return strings.Join(lines, "; ")
}

// Redact says what err, from [Schema.Fit], says, in words that hold only
// declared names: none of the data, and no key that somebody made up.
func Redact(err error) string {
	var e *InvalidError
	if !errors.As(err, &e) {
		return "it is not valid"
	}
	safe := invalid()
	for _, p := range e.Problems {
		if p.quotes {
			top, _, _ := strings.Cut(strings.ReplaceAll(p.Field, "[", "."), ".")
			p = Problem{Detail: "it is not valid"}
			if top != "" {
				p.Detail = "a field is not one of those declared"
			}
			for _, name := range e.names {
				if name == top {
					p = Problem{Field: name, Detail: "is not valid"}
				}
			}
		}
		if n := len(safe.Problems); n == 0 || safe.Problems[n-1] != p {
			safe.Problems = append(safe.Problems, p)
		}
	}
	return safe.Error()
}

// embedded stands for an embedded struct, which JSON gives no name, in the path of a field.
const embedded = "^"

var tagValidator = func() *validator.Validate {
	v := validator.New(validator.WithRequiredStructEnabled())
	v.RegisterTagNameFunc(func(f reflect.StructField) string {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		if f.Anonymous && name == "" {
			return embedded
		}
		return name
	})
	return v
}()

// checkType refuses a type in which validation would go wrong only once it meets data.
func checkType(t reflect.Type, seen map[reflect.Type]bool) (err error) {
	if seen[t] {
		return nil
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return checkType(t.Elem(), seen)
	case reflect.Struct:
		defer func() { // That is how the validator reports a tag that it does not know.
			if p := recover(); p != nil {
				err = fmt.Errorf("a validate tag in %s is wrong: %v", t, p)
			}
		}()
		_ = tagValidator.Struct(reflect.Zero(t).Interface())
		visible := slices.ContainsFunc(reflect.VisibleFields(t), func(f reflect.StructField) bool { return f.IsExported() || f.Anonymous })
		if t.NumField() > 0 && !visible && reflect.PointerTo(t).NumMethod() == 0 {
			return fmt.Errorf("%s has no exported field; start each field's name with a capital", t)
		}
		for f := range t.Fields() {
			name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
			if f.Anonymous && name != "" && name != "-" {
				return fmt.Errorf("the embedded field %s has a json name, which its schema would not; give it a Go name too", f.Name)
			}
			if f.IsExported() || f.Anonymous {
				err = cmp.Or(err, checkType(f.Type, seen))
			}
		}
	}
	return err
}

// validateGo applies the validate tags of the struct that ptr points to, and
// then its Validate method, if it has one.
func validateGo(ptr reflect.Value) []Problem {
	var problems []Problem
	var failed validator.ValidationErrors
	if target := reflect.Indirect(ptr.Elem()); target.Kind() == reflect.Struct && errors.As(tagValidator.Struct(target.Interface()), &failed) {
		for _, f := range failed {
			field := strings.ReplaceAll(strings.TrimPrefix(f.Namespace(), target.Type().Name()+"."), embedded+".", "")
			problems = append(problems, Problem{Field: field, Detail: describeTag(f), quotes: strings.Contains(field, "[")})
		}
		return problems
	}
	if v, ok := ptr.Interface().(interface{ Validate() error }); ok {
		if err := v.Validate(); err != nil {
			p := Problem{Detail: err.Error()}
			errors.As(err, &p)
			p.quotes = true
			problems = append(problems, p)
		}
	}
	return problems
}

func describeTag(f validator.FieldError) string {
	unit := ""
	switch f.Kind() {
	case reflect.String:
		unit = " characters"
	case reflect.Slice, reflect.Map:
		unit = " items"
	}
	switch f.Tag() {
	case "required":
		return "is required"
	case "email":
		return "must be an email address"
	case "datetime":
		return "must be a real date or time, written " + strings.NewReplacer("2006", "YYYY", "01", "MM", "02", "DD").Replace(f.Param())
	case "oneof":
		return "must be one of " + f.Param()
	case "min", "gte":
		return "must be at least " + f.Param() + unit
	case "max", "lte":
		return "must be at most " + f.Param() + unit
	case "gt":
		return "must be more than " + f.Param() + unit
	case "lt":
		return "must be less than " + f.Param() + unit
	}
	return "must satisfy " + strings.TrimSuffix(f.Tag()+"="+f.Param(), "=")
}

// Suggest returns a clause that points from a wrong name to the right ones.
func Suggest(wrong string, names []string) string {
	for distance := 0; distance <= 2 && len(wrong) < 100; distance++ {
		for _, name := range names {
			if within(strings.ToLower(wrong), strings.ToLower(name), distance) {
				return fmt.Sprintf("did you mean %q?", name)
			}
		}
	}
	switch {
	case len(names) == 0:
		return "there are none"
	case len(names) > 20:
		return "use one of " + strings.Join(names[:20], ", ") + ", …"
	}
	return "use one of " + strings.Join(names, ", ")
}

// within reports whether so many edits turn a into b.
func within(a, b string, edits int) bool {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	if a == "" || b == "" {
		return len(a)+len(b) <= edits
	}
	return edits > 0 && (within(a[1:], b, edits-1) || within(a, b[1:], edits-1) || within(a[1:], b[1:], edits-1))
}
