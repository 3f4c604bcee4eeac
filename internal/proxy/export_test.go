package proxy

// LimitClients stands in for a low limit on open files. Call it before any client connects.
func (p *Proxy) LimitClients(n int) {
	p.clients.mu.Lock()
	defer p.clients.mu.Unlock()
	p.clients.limit = n
}
