package config

import (
	"maps"
	"slices"
	"strings"
)

// Hidden is shown in place of a secret.
const Hidden = hidden

const onlyTheFile = "names an environment variable, which only the file may do; write it there and reload"

// ParseRoom reads the settings of a room that is in no file, from JSON or YAML, and checks them as the file is.
// before is the room that they replace, or nil. It also returns the settings that the text names. The error is Mistakes.
func ParseRoom(name string, text []byte, before *Room, limits map[string]*Limit) (room *Room, named []string, err error) {
	root, err := readRoom(text)
	if err != nil {
		return nil, nil, err
	}
	room, err = build("", root, func(room *Room, c checker) {
		c.child("the room", nil).name(name)
		room.checkLive(c, before, nil, limits)
		// A room that could shed its headers could then move.
		if before != nil && before.CallsThirdParty() && room.HoldsJobs() && !room.CallsThirdParty() {
			c.at("upstream").at("headers").say("is missing, and the room has some; keep them, or retire the room and make it anew once it has drained")
		}
	})
	return room, slices.Collect(maps.Keys(root.byKey)), err
}

func readRoom(text []byte) (*node, error) {
	root, mistake := readYAML(text)
	switch {
	case mistake != nil && root == nil && strings.TrimSpace(string(text)) != "":
		return nil, Mistakes{*mistake}
	case root == nil || root.shape != mapping:
		return nil, Mistakes{{Text: `the body is not a room's settings; write it like {"rate": "100/s"}`}}
	case mistake != nil:
		return nil, Mistakes{*mistake}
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
	if r.CallsThirdParty() || before.CallsThirdParty() {
		const fixed = "cannot change live in a room with upstream.headers, which would then be sent elsewhere"
		if r.Upstream.URL != before.Upstream.URL {
			upstream.at("url").say(fixed)
		}
		if r.Upstream.KeepHost != before.Upstream.KeepHost {
			upstream.at("keep_host").say(fixed)
		}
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
