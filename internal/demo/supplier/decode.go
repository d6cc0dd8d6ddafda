package supplier

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"regexp"
	"strings"
	"unicode"

	"github.com/go-playground/validator/v10"

	"github.com/weir/weir/internal/problem"
	"github.com/weir/weir/internal/text"
)

var slug = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,63}$`)

var validate = func() *validator.Validate {
	v := validator.New(validator.WithRequiredStructEnabled())
	v.RegisterTagNameFunc(func(field reflect.StructField) string {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		return name
	})
	// Registering fails only on an empty or reserved tag.
	_ = v.RegisterValidation("slug", func(f validator.FieldLevel) bool { return slug.MatchString(f.Field().String()) })
	_ = v.RegisterValidation("line", func(f validator.FieldLevel) bool {
		return !strings.ContainsFunc(f.Field().String(), unicode.IsControl)
	})
	v.RegisterAlias("date", "datetime=2006-01-02")
	v.RegisterAlias("clock", "datetime=15:04")
	return v
}()

var rules = map[string]string{
	"required": "is required",
	"date":     "must be a date such as 2031-05-17",
	"clock":    "must be a time such as 09:30",
	"number":   "must be a whole number",
	"email":    "must be one email address",
	"slug":     "must be up to 64 lower-case letters, digits and hyphens",
	"line":     "must be one line of text",
	"min":      "must be at least ",
	"max":      "must be at most ",
}

// decode strictly reads a request or a catalogue. Its errors name fields and
// never quote their values, which may be a guest's details.
func decode[T any](data []byte) (T, error) {
	var value T
	if err := text.CheckJSON(data); err != nil {
		return value, refuse(http.StatusBadRequest, err.Error())
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&value); err != nil {
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			line := bytes.Count(data[:wrong.Offset], []byte("\n")) + 1
			detail := fmt.Sprintf("must be %s (line %d)", describe(wrong.Type), line)
			return value, invalid(problem.Field{Field: strings.TrimPrefix(wrong.Field, "Dates."), Detail: detail})
		}
		return value, refuse(http.StatusUnprocessableEntity, text.Visible(strings.TrimPrefix(err.Error(), "json: ")))
	}
	err := validate.Struct(value)
	broken, ok := errors.AsType[validator.ValidationErrors](err)
	if !ok {
		return value, err
	}
	var fields []problem.Field
	for _, e := range broken {
		_, name, _ := strings.Cut(e.Namespace(), ".")
		detail := rules[e.Tag()]
		if e.Tag() == "min" || e.Tag() == "max" {
			detail += e.Param()
			if e.Kind() == reflect.String {
				detail += " characters"
			}
		}
		fields = append(fields, problem.Field{Field: strings.TrimPrefix(name, "Dates."), Detail: detail})
	}
	return value, invalid(fields...)
}

func describe(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Int, reflect.Int64:
		return "a whole number"
	case reflect.String:
		return "text in double quotes"
	case reflect.Slice:
		return "a list in [ ]"
	default:
		return "an object in { }"
	}
}

func refuse(status int, detail string) *problem.Problem {
	return &problem.Problem{Title: http.StatusText(status), Status: status, Detail: detail}
}

// invalid lists at most twenty fields, which is enough to show a pattern.
func invalid(fields ...problem.Field) *problem.Problem {
	fields = fields[:min(len(fields), 20)]
	details := make([]string, len(fields))
	for i, f := range fields {
		details[i] = strings.TrimSpace(fmt.Sprintf("%s %s", f.Field, f.Detail))
	}
	p := refuse(http.StatusUnprocessableEntity, strings.Join(details, "; "))
	p.Errors = fields
	return p
}
