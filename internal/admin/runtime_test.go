package admin

import (
	"fmt"
	"net/http"
	"testing"

	"admit/client"
	"admit/internal/store/storetest"
)

func TestARoomIsMadeReplacedAndRetired(t *testing.T) {
	f := start(t, "rooms: {sale: {rate: 1/h}}")
	upstream := answering(t, http.StatusOK)
	room := call[Room](f, "PUT /v1/rooms/tenant", "\ufeffRate: 5/s\r\nupstream:\r\n  url: "+upstream+"\r\n")
	equal(t, "from YAML", fmt.Sprint(room.Runtime, room.Settings.Rate, room.Settings.HoldsJobs()), "true 5/s true")
	f.logged("lead", "made the room")

	call[Room](f, "PATCH /v1/rooms/tenant", `{"paused": true, "rate": "6/s"}`)
	job := f.Join("tenant", client.Join{Request: &client.Request{Path: "/"}})
	room = call[Room](f, "PUT /v1/rooms/tenant", "{\n\t\"rate\":\"7\\/s\",\n\t\"message\":\"\\ud83d\\ude00\",\"max_active\":null,\"upstream\":{\"url\":\""+upstream+"\"}}")
	equal(t, "from JSON", fmt.Sprint(room.Settings.Rate, room.Settings.Paused, room.Waiting, room.Settings.Message), "7/s true 1😀")
	f.logged("lead", `replaced the room's settings: set message to "😀", changed rate from 6/s to 7/s`)

	equal(t, "the state", call[Room](f, "DELETE /v1/rooms/tenant", "").State, "retired")
	if _, err := f.Client.Submit(t.Context(), "tenant", client.Join{Request: &client.Request{Path: "/"}}); err == nil {
		t.Error("a retired room took a job")
	}
	call[Room](f, "PATCH /v1/rooms/tenant", `{"paused": false}`)
	f.awaitState(job, client.Done)

	call[Room](f, "PUT /v1/rooms/empty", `{"rate": "1/s"}`)
	call[Room](f, "DELETE /v1/rooms/empty", "")
	storetest.Await(t, "the empty room to be forgotten", func() bool {
		status, _ := f.send("viewer", "GET /v1/rooms/empty", "")
		return status == http.StatusNotFound
	})
}

func TestNoLiveChangeSendsHeadersElsewhere(t *testing.T) {
	const file = `
rooms:
  sms: {rate: 1/s, upstream: {url: "http://127.0.0.1:1", headers: {Authorization: "Bearer ${SMS_KEY}"}}}
  plain: {rate: 1/s, upstream: {url: "http://127.0.0.1:1"%s}}`
	f := start(t, fmt.Sprintf(file, ""))
	const moved, fixed, onlyFile = `{"upstream": {"url": "http://127.0.0.1:2"}}`, "cannot change live", "only the file may"
	f.refused("PATCH /v1/rooms/sms", moved, http.StatusBadRequest, fixed)
	f.refused("PATCH /v1/rooms/sms", `{"upstream": {"keep_host": true}}`, http.StatusBadRequest, "upstream.keep_host")
	f.refused("PATCH /v1/rooms/sms", `{"upstream": {"headers": {"X-Echo": "Bearer ${SMS_KEY}"}}}`, http.StatusBadRequest, onlyFile)
	f.refused("PATCH /v1/rooms/plain", `{"Upstream": {"Headers": {"X-Echo": "${ HOME }"}}}`, http.StatusBadRequest, onlyFile)
	f.refused("PUT /v1/rooms/new", `{rate: 1/s, upstream: {url: "http://127.0.0.1:2", headers: {A: "${HOME}"}}}`, http.StatusBadRequest, onlyFile)
	f.refused("PUT /v1/rooms/new", `{rate: 1/s, challenge: {type: pow, secret: "${HOME}"}}`, http.StatusBadRequest, onlyFile)

	// Nor in steps: with the headers off for a while, or with a file that gains them later.
	f.refused("PATCH /v1/rooms/sms", `{"upstream": {"timeout": "5s", "headers": null}}`, http.StatusBadRequest, "upstream.headers is missing")
	call[Room](f, "PATCH /v1/rooms/plain", moved)
	f.reload(fmt.Sprintf(file, `, headers: {Authorization: "${SMS_KEY}"}`))
	for _, room := range call[List[Room]](f, "GET /v1/rooms", "").Items {
		equal(t, room.Name, fmt.Sprint(room.Settings.Upstream.URL, len(room.Settings.Upstream.Headers)), "http://127.0.0.1:11")
	}

	// Nor by replacing a room, be it one that has left the file and still drains.
	f.Set("sms", `{"paused": true}`)
	f.Join("sms", client.Join{Request: &client.Request{Path: "/"}})
	f.reload("")
	f.refused("PUT /v1/rooms/sms", `{rate: 1/s, upstream: {url: "http://127.0.0.1:2", headers: {A: b}}}`, http.StatusBadRequest, fixed)
	f.refused("PUT /v1/rooms/sms", `{rate: 1/s, upstream: {url: "http://127.0.0.1:1"}}`, http.StatusBadRequest, "upstream.headers is missing")
}

func TestOneSubjectsPaceIsOverriddenAndReverted(t *testing.T) {
	f := start(t, `rooms: {sms: {rate: 9/s, per_subject: {rate: 1/s, overrides: {filed: {burst: 2}}}, upstream: {url: "http://127.0.0.1:1"}}}`)
	const patch, revert = "PATCH /v1/rooms/sms", "DELETE /v1/rooms/sms/overrides?setting=per_subject.overrides."
	for _, step := range []struct{ call, pace, want string }{
		{patch, `"filed": null`, ""},
		{revert + "filed", "", "filed:0/2"},
		{patch, `"acme": {"rate": "10/s"}`, "acme:10/0filed:0/2"},
		{patch, `"acme.com": {"rate": "20/s"}`, "acme:10/0acme.com:20/0filed:0/2"},
		{patch, `"acme": {"burst": 3}`, "acme:10/3acme.com:20/0filed:0/2"},
		{revert + "acme.com", "", "acme:10/3filed:0/2"},
		{revert + "acme", "", "filed:0/2"},
	} {
		room, got := call[Room](f, step.call, `{"per_subject": {"overrides": {`+step.pace+`}}}`), ""
		for _, subject := range []string{"acme", "acme.com", "filed"} {
			if pace, ok := room.Settings.PerSubject.Overrides[subject]; ok {
				got += fmt.Sprintf("%s:%v/%d", subject, pace.Rate.Count, pace.Burst)
			}
		}
		equal(t, step.call+" "+step.pace, got, step.want)
	}
	equal(t, "overrides left", len(call[Room](f, "GET /v1/rooms/sms", "").Overridden), 0)

	f.reload(`rooms: {sms: {rate: 9/s, upstream: {url: "http://127.0.0.1:1"}}}`)
	call[Room](f, patch, `{"per_subject": {"overrides": {"acme": {"rate": "1/s"}}}}`)
	equal(t, "per_subject, which the file lacks", call[Room](f, revert+"acme", "").Settings.PerSubject, nil)
}
