package yamlfile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/text"
)

// MaxProblems bounds the problems that one error lists.
const MaxProblems = 50

// A Report knows where each part of a file is, and collects what is wrong with
// them. A part is named by its path, such as "tools.read.timeout" or "edges.0".
type Report struct {
	File     string
	places   []place // In the order of the file.
	index    map[string]int
	problems []problem
}

type place struct {
	path  string
	line  int
	words []string // Its key, and its value if that is text.
}

type problem struct {
	line         int
	path, detail string
}

// Join returns the path of a part inside the one at path.
func Join(path string, keys ...string) string {
	return strings.TrimPrefix(path+"."+strings.Join(keys, "."), ".")
}

func within(path, part string) bool { return path == part || strings.HasPrefix(path, part+".") }

func (r *Report) note(p place) {
	r.index[p.path] = len(r.places)
	r.places = append(r.places, p)
}

func (r *Report) atLine(line int, path, format string, args ...any) {
	r.problems = append(r.problems, problem{line, path, fmt.Sprintf(format, args...)})
}

// At records a problem with the part at path, on its line or else its parent's.
func (r *Report) At(path, format string, args ...any) {
	line := 1
	for part := path; part != ""; part = part[:max(0, strings.LastIndexByte(part, '.'))] {
		if i, ok := r.index[part]; ok {
			line = r.places[i].line
			break
		}
	}
	r.atLine(line, path, format, args...)
}

// Faulty reports whether the part at path, or one inside it, has a problem.
// Once the report is full, all do.
func (r *Report) Faulty(path string) bool {
	return len(r.problems) > MaxProblems || slices.ContainsFunc(r.problems, func(p problem) bool { return within(p.path, path) })
}

// Narrow returns the part inside path that detail speaks of, or else path.
func (r *Report) Narrow(path, detail string) string {
	detail, _, _ = strings.Cut(detail, ";")
	named := func(word string) bool {
		return strings.Contains(detail, strconv.Quote(word)) || strings.Contains(detail, "reads "+word+",") || strings.Contains(detail, "its "+word+" ")
	}
	for _, p := range r.places[r.index[path]:] {
		if p.path != path && within(p.path, path) && slices.ContainsFunc(p.words, named) {
			return p.path
		}
	}
	return path
}

// Order returns a number that is higher for a part that comes later in the file.
func (r *Report) Order(path string) int { return r.index[path] }

// Problems returns what is wrong so far, without saying where.
func (r *Report) Problems() (details []string) {
	for _, p := range r.problems {
		details = append(details, p.detail)
	}
	return details
}

// Err lists the problems, each as "file:line: what is wrong". It is nil if there are none.
func (r *Report) Err() error {
	if len(r.problems) == 0 {
		return nil
	}
	slices.SortStableFunc(r.problems, func(a, b problem) int { return cmp.Compare(a.line, b.line) })
	var lines []string
	for _, p := range slices.Compact(r.problems) {
		if len(lines) >= MaxProblems {
			lines = append(lines, r.File+": and more")
			break
		}
		if p.path != "" {
			p.detail = fmt.Sprintf("%s: %s", text.Visible(fmt.Sprintf("%.200s", p.path)), p.detail)
		}
		detail := strings.Split(p.detail, "\n")
		for i := range detail {
			detail[i] = text.Visible(detail[i])
		}
		lines = append(lines, fmt.Sprintf("%s:%d: %s", r.File, p.line, strings.Join(detail, "\n")))
	}
	return errors.New(strings.Join(lines, "\n"))
}
