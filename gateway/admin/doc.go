// Package admin is what an operator sees of a gateway: the admin API and its
// client, the dashboard, the metrics, and the records behind them.
//
// It may import pool, plugins, and gateway's llm, proxy and reply. It knows the
// running gateway only as a [Gateway].
package admin
