package cli

import (
	"fmt"
	"io"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/testenv"
)

func TestChatBooksAndRemembersAcrossARestart(t *testing.T) {
	u := newUser(t)
	p, keyboard := u.atTerminal("chat", "travel", "--thread", "spring")
	fmt.Fprintln(keyboard, "A room in Lisbon from 2027-05-14 to 2027-05-17, for Ana Lopes")
	p.awaits("Which hotel", 1).says("Casa do Miradouro Azul, €384.00") // Only the stream has the list.
	p.signal(syscall.SIGINT).exits(1).says("weir chat travel --thread spring", "The run is kept")

	p, keyboard = u.atTerminal("chat", "travel", "--thread", "spring")
	p.awaits("Which hotel", 1).says("An earlier message has not ended")
	fmt.Fprintln(keyboard, "the Miradouro")
	p.awaits("[y/n]", 1).says("the room costs €384.00")
	u.wantReservations(0)
	fmt.Fprintln(keyboard, "y")
	p.awaits("Done.", 2) // Once streamed, and once whole.
	fmt.Fprint(keyboard, "What did I book?\nHow do I check in?\n\x04")
	p.exits(0).says("Ring the bell at the blue door").omits("assistant > find_hotels")

	sold, _ := u.sold()
	if len(sold) != 1 || sold[0].HotelID != "lis-miradouro" || sold[0].GuestName != "Ana Lopes" {
		t.Fatalf("the supplier holds %+v", sold)
	}
	told := "Ana Lopes has a room at Casa do Miradouro Azul from 2027-05-14 to 2027-05-17, for €384.00. The reservation is " + sold[0].ID + ".\n"
	if strings.Count(p.stdout.String(), told) != 2 {
		t.Errorf("want the booking told once when made and once when asked: %s", p)
	}
}

// piped runs a command whose standard input holds the text.
func (u *user) piped(text string, args ...string) *process {
	in, err := os.Open(filepath.Join(u.dir, u.write("typed", text)))
	u.must(err)
	defer in.Close()
	return u.spawn(in, testenv.Binary(u), args...)
}

func TestChatFromAPipeWithTheTutorialsYAML(t *testing.T) {
	model := httptest.NewServer(fakemodel.Model(func(r fakemodel.Request) fakemodel.Reply {
		if r.Turn() == 0 {
			return fakemodel.Reply{Calls: []fakemodel.Call{{Name: "ask_user", Arguments: `{"question":"How many?\u001b[2J"}`}}}
		}
		return fakemodel.Reply{Content: fmt.Sprintf("Reply %d\x1b[2J\nis for %s.", r.Turn(), fakemodel.Unfence(r.Messages[3].Content))}
	}))
	t.Cleanup(model.Close)
	u := newUser(t, "OPENAI_BASE_URL="+model.URL)
	streaming := u.read(filepath.Join(testenv.Root(), "examples", "chat", "cook.yaml"))
	var printed []string
	for _, file := range []string{streaming, strings.Replace(streaming, "stream: true", "stream: false", 1)} {
		p := u.piped("\ufeffWhat shall I cook?\r\n\r\nseven\r\n\r\nnot \xff text\r\nAnd for dessert?", "chat", "-f", u.write("cook.yaml", file))
		p.exits(1).says("How many?", "That message was not sent", "1 message did not complete", "Reply 1", "Reply 2").omits("\x1b")
		if printed = append(printed, p.stdout.String()); strings.Count(p.stdout.String(), "\nis for seven.\n") != 2 {
			t.Errorf("want each reply once, on its own lines: %s", p)
		}
	}
	if printed[0] != printed[1] {
		t.Errorf("streamed, it printed %q, and otherwise %q", printed[0], printed[1])
	}
}

func TestChatShowsAReplyOnceOnATerminal(t *testing.T) {
	u := newUser(t)
	keyboard, terminal, err := pty.Open()
	u.must(err)
	defer keyboard.Close()
	p := u.spawn(terminal, "sh", "-c", `exec "$0" chat travel --steps >&0 2>&0`, testenv.Binary(u))
	u.must(terminal.Close())
	fmt.Fprint(keyboard, "Hello\n\x04")
	screen, _ := io.ReadAll(keyboard) // It fails when the terminal's last user has gone.
	if p.exits(0); strings.Count(string(screen), "Nothing is booked yet") != 1 || !strings.Contains(string(screen), "trusted/private") {
		t.Errorf("want one reply, and the steps: %s", screen)
	}
}

func TestChatRefusesWhatItCannotHold(t *testing.T) {
	u := newUser(t)
	u.weir(2, "chat", "booking").says("one required field is a string", "guest_name", "weir run --thread")
	u.weir(2, "chat", "triage").says("one required field is a string")
	u.weir(2, "chat", "travel", "--thread", "é").says("--thread must be")
	u.weir(2, "chat", "travel", "--json").says("weir run --thread")
}
