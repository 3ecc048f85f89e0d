package client

const MaxFlying = maxFlying

// Gathered counts the calls that wait for their batch to leave.
func (c *Client) Gathered() int { return c.joins.gathered() + c.checks.gathered() }

func (m *merger[T]) gathered() (count int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, g := range m.routes {
		if g.next != nil {
			count += len(g.next.calls)
		}
	}
	return count
}
