package host

import "encoding/json"

// job is a command for the background. Everything in this file needs the host's mutex.
type job struct {
	Key, Group string
	Share      int
	Next       json.RawMessage
	hasTurn    bool
}

// group is the jobs that take turns.
type group struct {
	running int
	waiting []*job
}

func (h *Host) enqueue(j *job) {
	if h.jobKeys[j.Key] {
		return
	}
	h.jobKeys[j.Key] = true
	if h.groups[j.Group] == nil {
		h.groups[j.Group] = &group{}
	}
	h.groups[j.Group].waiting = append(h.groups[j.Group].waiting, j)
	h.giveTurns(j.Group)
}

// endTurn frees a job's key and its place, although its command may go on. j may be nil.
func (h *Host) endTurn(j *job) {
	if j != nil && j.hasTurn {
		j.hasTurn = false
		delete(h.jobKeys, j.Key)
		h.groups[j.Group].running--
		h.giveTurns(j.Group)
	}
}

func (h *Host) giveTurns(name string) {
	g := h.groups[name]
	for len(g.waiting) > 0 && g.running < g.waiting[0].Share {
		c := h.newCommand(h.background, Request{})
		c.job, g.waiting = g.waiting[0], g.waiting[1:]
		c.job.hasTurn = true
		g.running++
		go c.run(input{Next: c.job.Next})
	}
	if g.running == 0 {
		delete(h.groups, name)
	}
}

func (h *Host) dropWaitingJobs() {
	for _, g := range h.groups {
		for _, j := range g.waiting {
			delete(h.jobKeys, j.Key)
		}
		g.waiting = nil
	}
}
