// Package ship tests what a user is given: the demo, the release files, the
// systemd unit and the deployment examples.
package ship
