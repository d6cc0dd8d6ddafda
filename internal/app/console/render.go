package console

import (
	"bytes"
	"errors"
	"fmt"
	"html/template"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/internal/text"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/token"
	"github.com/weir/weir/starter"
)

// pageSize is how many rows a page of a list has.
const pageSize = 25

var pages = func() map[string]*template.Template {
	layout := template.Must(template.New("layout.html").Funcs(template.FuncMap{
		"visible": text.Visible, "relative": relative, "join": strings.Join,
		"runPath": func(id string) string { return "/runs/" + url.PathEscape(id) },
	}).ParseFS(files, "pages/layout.html"))
	all := map[string]*template.Template{}
	for _, name := range []string{"signin", "inbox", "approval", "runs", "run", "transcript", "message"} {
		all[name] = template.Must(template.Must(layout.Clone()).ParseFS(files, "pages/"+name+".html"))
	}
	return all
}()

// A visit is one request, and who made it if they are signed in.
type visit struct {
	w      http.ResponseWriter
	r      *http.Request
	source *token.Source
	Who    token.Caller
}

func (v *visit) cleared(l security.Label) bool { return security.Cleared(v.Who.Clearance, l) }

// whole reports whether the visitor asked for a page with nothing left out.
func (v *visit) whole() bool { return v.r.URL.Query().Has("whole") }

func (c *Console) render(v *visit, status int, name string, page any) {
	var body bytes.Buffer
	err := pages[name].Execute(&body, struct {
		Who  token.Caller
		Name string
		Page any
	}{v.Who, name, page})
	if err != nil {
		c.config.Logger.ErrorContext(v.r.Context(), "a page could not be made", "page", name, "error", err)
		http.Error(v.w, "The page could not be made.", http.StatusInternalServerError)
		return
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	_, _ = body.WriteTo(v.w) // A failed write means that the browser has gone.
}

// A refusal is an error page, which says why the page that was asked for is not shown.
type refusal struct {
	Status      int
	Title, Text string
}

func (r refusal) Error() string { return r.Title }

func (c *Console) fail(v *visit, err error) {
	page, known := errors.AsType[refusal](err)
	switch {
	case known:
	case errors.Is(err, starter.ErrNotFound):
		page = refusal{http.StatusNotFound, "Not found", "There is no such approval, run or page."}
	case errors.Is(err, token.ErrUnavailable):
		page = refusal{http.StatusServiceUnavailable, "The auth service is unavailable", "Nothing was decided. Try again shortly."}
	default:
		if v.r.Context().Err() == nil {
			c.config.Logger.WarnContext(v.r.Context(), "a request to the inbox failed", "error", err)
		}
		page = refusal{http.StatusServiceUnavailable, "Temporal or the store is unavailable", "Try again shortly. The inbox's log has the cause."}
	}
	c.render(v, page.Status, "message", page)
}

// A list is one page of rows. Previous and Next are zero where there is no such page.
type list[Row any] struct {
	Rows           []Row
	Previous, Next int
}

// paged reads the page that the visitor asked for.
func paged[Row any](v *visit, read func(starter.Page) ([]Row, error)) (list[Row], error) {
	asked, _ := strconv.ParseUint(v.r.URL.Query().Get("page"), 10, 20) // An invalid number means the first page.
	number := max(1, int(asked))
	rows, err := read(starter.Page{Offset: (number - 1) * pageSize, Limit: pageSize + 1})
	l := list[Row]{Rows: rows[:min(len(rows), pageSize)], Previous: number - 1}
	if len(rows) > pageSize {
		l.Next = number + 1
	}
	return l, err
}

// relative says how far a time is from now: "3 min ago", "in 2 days".
func relative(t time.Time) string {
	d := time.Until(t)
	var span string
	switch abs := d.Abs(); {
	case abs < time.Minute && d <= 0:
		return "just now"
	case abs < time.Minute:
		span = "under a minute"
	case abs < time.Hour:
		span = fmt.Sprintf("%d min", abs/time.Minute)
	case abs < 96*time.Hour:
		span = fmt.Sprintf("%d h", abs/time.Hour)
	default:
		span = fmt.Sprintf("%d days", abs/(24*time.Hour))
	}
	if d > 0 {
		return "in " + span
	}
	return span + " ago"
}
