package cli

import (
	"os"
	"strings"
	"testing"
)

func TestBadUsageIsNamedBeforeAnythingIsReached(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"WEIR_DATA_DIR", "WEIR_CLIENT_ID", "WEIR_CLIENT_SECRET", "WEIR_AUTH_URL", "WEIR_DATABASE_URL", "TEMPORAL_ADDRESS", "TEMPORAL_PROFILE"} {
		t.Setenv(name, "")
	}
	weir := func(line string) (status int, said string) {
		var all strings.Builder
		p := &printer{w: &all}
		return (&app{out: p, log: p}).execute(t.Context(), strings.Fields(line)), all.String()
	}
	if status, said := weir("init --name mine"); status != 0 {
		t.Fatal(said)
	}
	refused := func(line, want string) {
		t.Helper()
		if status, said := weir(line); status != exitUsage || !strings.Contains(said, want) {
			t.Errorf("weir %s exits with %d and says %q, want %q", line, status, said, want)
		}
	}
	refused("forget trip-1 --tag a", "only one of them")
	refused("forget --thread a --older-than 1d", "only one of them")
	refused("forget --thread=", "--thread is empty")
	refused("forget --tag=", "--tag is empty")
	refused("forget --older-than=", "--older-than is empty")
	refused("forget --older-than soon", "is not an age")
	refused("schedule add daily mine -f mine.yaml --every 1h --input 7", "the input of mine is not valid")
	refused("auth token booking", "a token needs weir login")

	if err := os.WriteFile("id", []byte("on-call\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("WEIR_CLIENT_ID_FILE", "id")
	t.Setenv("WEIR_CLIENT_SECRET", "secret")
	refused("auth token booking", "knows the client on-call")
}
