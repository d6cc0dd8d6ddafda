package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"text/tabwriter"

	"golang.org/x/term"

	"github.com/weir/weir/internal/text"
	"github.com/weir/weir/security"
)

// A printer writes to one stream. All text that it is given as an argument goes
// through [text.Visible], so that no caller can forget to.
type printer struct {
	w      io.Writer
	colour bool
	// live is set while streamed text is printed between the steps.
	live *liveText
	// noSteps leaves the steps themselves out.
	noSteps bool

	mu  sync.Mutex
	err error
}

func newPrinter(f *os.File) *printer {
	return &printer{w: f, colour: isTerminal(f) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// Write writes text that the caller has made safe to show.
func (p *printer) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.err == nil {
		_, p.err = p.w.Write(data)
	}
	return len(data), nil
}

// failure returns the first error in writing, such as a full disk's.
func (p *printer) failure() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if errors.Is(p.err, syscall.EPIPE) {
		return nil
	}
	return p.err
}

// styled is text that is safe to show as it is, colours included.
type styled string

// safely is [fmt.Sprintf] with every argument made visible.
func safely(format string, args ...any) styled {
	shown := make([]any, len(args))
	for i, arg := range args {
		switch arg.(type) {
		case styled:
			shown[i] = arg
		case int, int64, float64:
			shown[i] = arg
		default:
			shown[i] = text.Visible(fmt.Sprint(arg))
		}
	}
	return styled(fmt.Sprintf(format, shown...))
}

// line prints one line.
func (p *printer) line(format string, args ...any) { fmt.Fprintln(p, safely(format, args...)) }

// The colours, as SGR parameters.
const (
	bold   = "1"
	dim    = "2"
	red    = "31"
	green  = "32"
	yellow = "33"
)

func (p *printer) paint(colour string, value any) styled {
	if s := safely("%s", value); !p.colour || colour == "" {
		return s
	}
	return safely("\x1b[%sm%s\x1b[0m", colour, value)
}

func (p *printer) label(l security.Label) styled {
	if l.Integrity() == security.Untrusted {
		return p.paint(yellow, l)
	}
	return p.paint(green, l)
}

// table prints rows in columns, under a header if there is one.
func (p *printer) table(header []string, rows [][]string) {
	w := tabwriter.NewWriter(p, 0, 0, 2, ' ', 0)
	if header != nil {
		fmt.Fprintln(w, strings.Join(header, "\t"))
	}
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = text.Visible(cell)
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	w.Flush()
}

// json prints one JSON value, on one line if indent is empty.
func (p *printer) json(value any, indent string) error {
	if v := reflect.ValueOf(value); v.Kind() == reflect.Slice && v.IsNil() && v.Type().Elem().Kind() != reflect.Uint8 {
		value = []struct{}{} // An empty list is [], never null.
	}
	data, err := encode(value, indent)
	if err == nil {
		fmt.Fprintln(p, data)
	}
	return err
}

// encode returns JSON that is safe to show, and still decodes to the same value.
func encode(value any, indent string) (styled, error) {
	var data bytes.Buffer
	enc := json.NewEncoder(&data)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", indent)
	if err := enc.Encode(value); err != nil {
		return "", err
	}
	return styled(text.VisibleJSON(strings.TrimSuffix(data.String(), "\n"))), nil
}

var plainWord = regexp.MustCompile(`^[\w@%+:,./-][\w@%+=:,./-]*$`)

// shell returns a command that a shell reads back as exactly these words.
func shell(words ...string) styled {
	quoted := make([]string, len(words))
	for i, word := range words {
		switch {
		case plainWord.MatchString(word):
			quoted[i] = word
		case text.Visible(word) == word:
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		default:
			var escaped strings.Builder
			for _, b := range []byte(word) {
				if plainWord.Match([]byte{b}) {
					escaped.WriteByte(b)
				} else {
					fmt.Fprintf(&escaped, `\%03o`, b)
				}
			}
			quoted[i] = "$'" + escaped.String() + "'"
		}
	}
	return styled(strings.Join(quoted, " "))
}
