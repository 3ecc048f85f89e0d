package config

import "cmp"

// Every script of a room reads its overrides.
const maxSubjectOverrides = 10_000

// PerSubject is the pace that each subject of a room has to itself.
type PerSubject struct {
	// Rate is how fast one subject's jobs go. Unset, only the room's rate holds.
	Rate Rate `json:"rate,omitzero"`
	// Burst is how many of them may go at once after a quiet time.
	Burst int `json:"burst,omitempty"`
	// MaxActive caps a subject's running jobs. With 1 they run strictly in order, retries included.
	MaxActive int `json:"max_active,omitempty"`
	// Overrides gives single subjects other values, by name.
	Overrides map[string]SubjectPace `json:"overrides,omitempty"`
}

// SubjectPace is one subject's pace. In an override, what is left out is as for all.
type SubjectPace struct {
	// Rate is how fast the subject's jobs go.
	Rate Rate `json:"rate,omitzero"`
	// Burst is how many of them may go at once after a quiet time.
	Burst int `json:"burst,omitempty"`
	// MaxActive caps its running jobs.
	MaxActive int `json:"max_active,omitempty"`
}

// With returns the pace of a subject that has the given override.
func (p *PerSubject) With(own SubjectPace) SubjectPace {
	return SubjectPace{cmp.Or(own.Rate, p.Rate), cmp.Or(own.Burst, p.Burst), cmp.Or(own.MaxActive, p.MaxActive)}
}

func (p *PerSubject) check(c checker) {
	positive(c.at("burst"), &p.Burst, 1)
	positive(c.at("max_active"), &p.MaxActive, 0)
	for subject, own := range p.Overrides {
		at := c.at("overrides").at(subject)
		positive(at.at("burst"), &own.Burst, 0)
		positive(at.at("max_active"), &own.MaxActive, 0)
	}
	if len(p.Overrides) > maxSubjectOverrides {
		c.at("overrides").fail("has over %d subjects; make the most common values the default", maxSubjectOverrides)
	}
}
