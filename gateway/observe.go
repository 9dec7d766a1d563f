package gateway

import (
	"example.com/poolgate/gateway/config"
	"example.com/poolgate/gateway/proxy"
	"example.com/poolgate/gateway/reply"
)

// observer returns what is told of each finished request on a route.
func (c *compiler) observer(r *config.Route) func(*proxy.Summary) {
	if !c.config.Pools[r.Pool].Debug {
		return nil
	}
	log := c.gateway.log.With("pool", r.Pool)
	return func(s *proxy.Summary) {
		for i := range s.Attempts {
			a := &s.Attempts[i]
			log.Info("pick", "request_id", s.Request.Header.Get(reply.RequestIDHeader), "attempt", a.Number,
				"node", a.Node.ID, "by", a.PickedBy, "result", a.Verdict.Cause())
		}
	}
}
