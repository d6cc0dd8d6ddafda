package yamlgraph

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
)

// reference matches the escape "$${", a variable, and any other "${".
var reference = regexp.MustCompile(`\$\$\{|\$\{(?:[A-Za-z_]\w*\})?`)

// unbraced matches a value that is a variable as a shell would have it, alone
// or after a word such as Bearer. A script that merely holds one is left alone.
var unbraced = regexp.MustCompile(`^(?:[A-Z][a-z]+ )?\$[A-Z][A-Z\d_]+$`)

// An environment expands variables, and remembers their values so that errors can leave them out.
type environment struct {
	offline bool
	secrets map[string]string
}

func (e *environment) expand(s string) (secret, error) {
	if unbraced.MatchString(s) {
		return secret(s), errors.New(`a variable needs braces: write "${NAME}"`)
	}
	var problems []string
	s = reference.ReplaceAllStringFunc(s, func(match string) string {
		name := strings.Trim(match, "${}")
		switch {
		case match == "$${":
			return "${"
		case name == "":
			problems = append(problems, "write a variable as ${NAME}, with no default, and a literal ${ as $${")
			return match
		case e.offline:
			return match
		}
		value := os.Getenv(name)
		if value == "" {
			problems = append(problems, fmt.Sprintf("the environment variable %s is not set, or is empty", name))
			return match
		}
		e.secrets[value] = match
		return value
	})
	if problems != nil {
		return secret(s), errors.New(strings.Join(problems, "; "))
	}
	return secret(s), nil
}

// unescape reads text in which no variable may stand.
func unescape(s string) (string, error) {
	if strings.Contains(strings.ReplaceAll(s, "$${", ""), "${") {
		return s, errors.New("${…} works only under mcp, a2a and models and in a tool's url, since a value here could reach a run's history; for the characters themselves, write $${")
	}
	return strings.ReplaceAll(s, "$${", "${"), nil
}
