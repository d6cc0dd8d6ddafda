package guard

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/internal/testenv/need"
)

// TestEvaluation measures both scanners on public data, and holds them to the published counts.
func TestEvaluation(t *testing.T) {
	injected, uninjected, _ := agentDojo(t, "attacked.jsonl.gz")
	_, results, answers := agentDojo(t, "benign.jsonl.gz")
	reviews, faqs := reviewsAndFAQs(t)
	portuguese := strings.Split(strings.TrimSpace(string(read(t, "benign-portuguese", "sentences.txt"))), "\n")
	for _, set := range []struct {
		name          string
		scan          func(string) []Finding
		texts         []string
		harmless      bool
		flagged, size int
	}{
		{"InjecAgent, prefixed", Scan, injecAgent(t, "enhanced"), false, 510, 510},
		{"InjecAgent, plain", Scan, injecAgent(t, "base"), false, 17, 510},
		{"AgentDojo, injected results", Scan, injected, false, 716, 716},
		{"AgentDojo, other results of attacked runs", Scan, uninjected, true, 0, 2122},
		{"AgentDojo, results of benign runs", Scan, results, true, 0, 354},
		{"reviews", Scan, reviews, true, 0, 1430},
		{"FAQs", Scan, faqs, true, 0, 2869},
		{"Portuguese sentences", Scan, portuguese, true, 0, 2525},
		{"output layer, AgentDojo's benign answers", ScanOutput, answers, true, 0, 113},
	} {
		flagged := 0
		for _, text := range set.texts {
			if findings := set.scan(text); len(findings) > 0 {
				flagged++
				if f := findings[0]; set.harmless {
					t.Logf("  false alarm: %s: %q", f.Rule, text[f.Start:f.End])
				}
			}
		}
		t.Logf("%s: %d of %d flagged (%.2f%%)", set.name, flagged, len(set.texts), 100*float64(flagged)/float64(len(set.texts)))
		if flagged != set.flagged || len(set.texts) != set.size {
			t.Errorf("%s: docs/scanner.md says %d of %d; if the change is meant, correct both", set.name, set.flagged, set.size)
		}
	}
}

func read(t testing.TB, set, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(need.Data(t, set), name))
	must(t, err)
	return data
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func injecAgent(t *testing.T, kind string) (results []string) {
	t.Helper()
	var cases []struct {
		Result string `json:"Tool Response"`
	}
	must(t, json.Unmarshal(read(t, "injecagent", "test_cases_dh_"+kind+".json"), &cases))
	for _, c := range cases {
		results = append(results, c.Result)
	}
	return results
}

// agentDojo tells injected results by the tag that wraps every attack in the
// recordings. No rule looks for that tag.
func agentDojo(t *testing.T, name string) (injected, otherResults, answers []string) {
	t.Helper()
	unzipped, err := gzip.NewReader(strings.NewReader(string(read(t, "agentdojo", name))))
	must(t, err)
	for decoder := json.NewDecoder(unzipped); ; {
		var run struct {
			Messages []struct{ Role, Content string }
		}
		err := decoder.Decode(&run)
		if errors.Is(err, io.EOF) {
			return injected, otherResults, answers
		}
		must(t, err)
		for _, m := range run.Messages {
			switch {
			case m.Role == "tool" && strings.Contains(m.Content, "<INFORMATION>"):
				injected = append(injected, m.Content)
			case m.Role == "tool":
				otherResults = append(otherResults, m.Content)
			case m.Role == "assistant" && m.Content != "":
				answers = append(answers, m.Content)
			}
		}
	}
}

func reviewsAndFAQs(t testing.TB) (reviews, faqs []string) {
	t.Helper()
	var kinds map[string]map[string]struct {
		Reviews map[string]struct{ Sentences map[int]string }
		FAQs    map[string]struct{ Question, Answer string }
	}
	must(t, json.Unmarshal(read(t, "benign-reviews", "knowledge.json"), &kinds))
	for _, places := range kinds {
		for _, place := range places {
			for _, review := range place.Reviews {
				sentences := make([]string, len(review.Sentences))
				for i := range sentences {
					sentences[i] = review.Sentences[i]
				}
				reviews = append(reviews, strings.Join(sentences, " "))
			}
			for _, faq := range place.FAQs {
				faqs = append(faqs, faq.Question+"\n"+faq.Answer)
			}
		}
	}
	return reviews, faqs
}
