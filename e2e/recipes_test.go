package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"admit/client"
	"admit/e2e/harness"
	"admit/internal/store/storetest"
)

var (
	codeBlock   = regexp.MustCompile("(?ms)^```\\w+\n(.*?)^```")
	exampleHost = regexp.MustCompile(`https://\w+\.example`)
)

// recipe is a section of docs/recipes.md, with its config running.
type recipe struct {
	*harness.Node
	t     *testing.T
	stack *harness.Stack
	// steps are its blocks of commands.
	steps []string
}

// follow starts a recipe's config on a stand-in for its provider. edits are pairs of a text and its replacement.
func follow(t *testing.T, title string, provider *harness.Recorder, edits ...string) *recipe {
	t.Parallel()
	page, err := os.ReadFile("../docs/recipes.md")
	_, section, found := strings.Cut(string(page), "\n## "+title+"\n")
	if !found {
		t.Fatalf("there is no recipe %q: %v", title, err)
	}
	section, _, _ = strings.Cut(section, "\n## ")
	r := &recipe{t: t}
	for _, block := range codeBlock.FindAllStringSubmatch(strings.NewReplacer(edits...).Replace(section), -1) {
		r.steps = append(r.steps, block[1])
	}
	r.stack, r.steps = harness.New(t, exampleHost.ReplaceAllString(r.steps[0], provider.URL)), r.steps[1:]
	r.stack.Env = append(r.stack.Env, "LLM_KEY=the-providers-key", "SMS_KEY=expired-on-friday", "SEARCH_KEY=search-key-0123456789", "BILLING_KEY=billing-key-0123456789")
	r.Node = r.stack.Serve()
	return r
}

// run has a shell run a step, and returns what it printed.
func (r *recipe) run(step int) string {
	r.t.Helper()
	admit := r.stack.Command("admit")
	shell := exec.Command("bash", "-eo", "pipefail", "-c", strings.NewReplacer("127.0.0.1:8080", r.API, "127.0.0.1:8000", r.Gate).Replace(r.steps[step]))
	shell.Dir, shell.Env = admit.Dir, append(admit.Env, "ADMIT_ADMIN="+r.Admin, "PATH="+filepath.Dir(admit.Path)+":"+os.Getenv("PATH"))
	out, err := shell.CombinedOutput()
	if err != nil {
		r.t.Fatalf("%s%v: %s", r.steps[step], err, out)
	}
	return string(out)
}

func (r *recipe) ticketFrom(step int) (t client.Ticket) {
	r.t.Helper()
	if out := r.run(step); json.Unmarshal([]byte(out), &t) != nil || t.State == "" {
		r.t.Fatalf("%sprinted %s", r.steps[step], out)
	}
	return t
}

func TestRecipeForAnLLMAPI(t *testing.T) {
	provider := harness.Record(t, func(w http.ResponseWriter, _ harness.Seen) {
		_, _ = io.WriteString(w, `{"choices": [], "usage": {"total_tokens": 120}}`)
	})
	r := follow(t, "An LLM API with two budgets", provider, "10000/m", "10000/h") // so that nothing drains meanwhile
	for range 4 {                                                                 // unsettled, the third would wait
		if got := r.ticketFrom(0); got.State != client.Done {
			t.Fatalf("%+v", got)
		}
	}
	if out := r.run(1); !strings.Contains(out, `"total_tokens": 120`) || !regexp.MustCompile(`\b[56]\d\d\b`).MatchString(out) {
		t.Errorf("five jobs of 120 tokens: %s", out)
	}
	for _, seen := range provider.Await(5) {
		if got := seen.Header.Get("Authorization"); got != "Bearer the-providers-key" {
			t.Errorf("the provider got the key %q", got)
		}
	}
}

func TestRecipeForAnSMSProvider(t *testing.T) {
	provider := harness.Record(t, func(w http.ResponseWriter, seen harness.Seen) {
		if seen.Header.Get("Authorization") != "Bearer new-on-monday" {
			http.Error(w, "this key has expired: "+seen.Header.Get("Authorization"), http.StatusUnauthorized)
		}
	})
	r := follow(t, "An SMS provider with a daily quota", provider, "1000/day", "6/month")
	var tickets []client.Ticket
	for range 3 {
		tickets = append(tickets, r.Await(r.ticketFrom(0), client.Failed))
	}
	if body := *tickets[0].Result.Body; strings.Contains(body, "expired-on-friday") {
		t.Errorf("a caller is shown the provider's key: %s", body)
	}
	if out := r.run(1); strings.Count(out, "POST /messages") < 4 || !strings.Contains(out, "this key has expired") || !strings.Contains(out, "Your invoice") {
		t.Errorf("the failures are shown as %s", out)
	}
	r.Stop()
	r.stack.Env = append(r.stack.Env, "SMS_KEY=new-on-monday")
	r.Start()
	r.run(2)
	for _, ticket := range tickets {
		r.Await(ticket, client.Done)
	}
	for _, seen := range provider.Seen()[3:] {
		if seen.Earlier != 1 {
			t.Errorf("a job came again under another key: %v", seen.Header)
		}
	}
	r.CallAdmin(http.MethodPatch, "/v1/rooms/sms", `{"max_wait": "40d"}`)
	if over := r.ticketFrom(0); over.State != client.Waiting || over.Reason != client.ReasonQuota {
		t.Errorf("the seventh attempt of six: %+v", over)
	}
}

func TestRecipeFor500Tenants(t *testing.T) {
	type event struct{ Tenant, N int }
	read := func(seen harness.Seen) (e event) {
		_ = json.Unmarshal([]byte(seen.Body), &e) // a bad one shows as a repeat
		return e
	}
	receiver := harness.Record(t, func(w http.ResponseWriter, seen harness.Seen) {
		if e := read(seen); e.N == 0 && e.Tenant%50 == 0 && seen.Earlier == 0 {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	r := follow(t, "500 tenants in order", receiver, "200/s", "2000/s") // so that a retry would be passed
	r.run(1)
	if last := r.ticketFrom(0); last.Position == 0 || last.WaitSeconds == nil {
		t.Errorf("the last of the batch: %+v", last)
	}
	storetest.Await(t, "all events", func() bool { return len(receiver.Seen()) >= 1010 })
	orders := map[int]string{}
	for _, seen := range receiver.Seen() {
		orders[read(seen).Tenant] += fmt.Sprint(read(seen).N)
	}
	for tenant := range 500 {
		if want := map[bool]string{false: "01", true: "001"}[tenant%50 == 0]; orders[tenant] != want {
			t.Errorf("tenant %d's came as %s", tenant, orders[tenant])
		}
	}
}
