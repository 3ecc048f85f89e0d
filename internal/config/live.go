package config

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

const onlyTheFile = "names an environment variable, which only the file may do; write it there and reload"

// ParseRoom reads the settings of a room that is in no file, from JSON or YAML, and checks them as the file is.
// before is the room that they replace, or nil. It also returns the settings that the text names. The error is Mistakes.
func ParseRoom(name string, text []byte, before *Room, limits map[string]*Limit) (room *Room, named []string, err error) {
	root, err := readRoom(text)
	if err != nil {
		return nil, nil, err
	}
	room, err = build("", root, func(room *Room, c checker) {
		c.child("room", nil).name(name)
		room.checkLive(c, before, nil, limits)
	})
	return room, slices.Collect(maps.Keys(root.byKey)), err
}

// readRoom reads JSON as JSON: YAML's readers differ from it over tabs and escapes, and a null is then a default, as in a patch.
func readRoom(text []byte) (*node, error) {
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	root := &node{}
	if value := jsontext.Value(text); value.IsValid() {
		var settings any
		if err := json.Unmarshal(value, &settings); err != nil {
			return nil, Mistakes{{Text: "the body has a number that is too large"}}
		}
		root = jsonNode(settings)
	} else if len(bytes.TrimSpace(text)) > 0 {
		var mistake *Mistake
		if root, mistake = readYAML(text); mistake != nil {
			return nil, Mistakes{*mistake}
		}
	}
	if root.shape != mapping {
		return nil, Mistakes{{Text: `the body is not a room's settings; write it like {"rate": "100/s"}`}}
	}
	return root, refuseSecretVariables(root)
}

// checkLive checks settings that came through the admin API: as the file is, and for what only the file may do.
// before is nil for a new room. The headers that the room inherits may go on naming variables.
func (r *Room) checkLive(c checker, before *Room, inherited map[string]string, limits map[string]*Limit) {
	if before != nil && r.HoldsJobs() != before.HoldsJobs() {
		c.at("upstream").say("decides whether the room holds jobs or visitors, so it cannot be added or removed live")
		return
	}
	upstream := c.at("upstream")
	if r.HoldsJobs() {
		for name, template := range r.Upstream.Headers {
			switch header := upstream.at("headers").at(name); {
			case template == inherited[name]:
			case strings.Contains(template, "${"):
				header.say(onlyTheFile)
			case template == Hidden:
				header.fail("stands for a value that was not shown; give the value itself")
			}
		}
	}
	r.check(c, limits)
	if before == nil {
		r.Challenge.checkLive(c.at("challenge"), nil)
		return
	}
	r.Challenge.checkLive(c.at("challenge"), before.Challenge)
	if (r.CallsThirdParty() || before.CallsThirdParty()) && r.Upstream.URL != before.Upstream.URL {
		upstream.at("url").say("cannot change live in a room with upstream.headers, which would then be sent elsewhere")
	}
	// Without them the room could move, and its gate routes would need no key.
	if before.CallsThirdParty() && !r.CallsThirdParty() {
		upstream.at("headers").say("is missing, and the room has some, which cannot all be removed live; keep them")
	}
}

// refuseSecretVariables comes before decoding, which would read the environment to fill in a challenge's secret.
func refuseSecretVariables(room *node) error {
	for _, setting := range room.children {
		for _, member := range setting.children {
			if tidy(setting.key) == "challenge" && tidy(member.key) == "secret" && strings.Contains(member.text, "${") {
				return Mistakes{{Key: "challenge.secret", Text: "challenge.secret " + onlyTheFile}}
			}
		}
	}
	return nil
}
