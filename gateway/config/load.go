package config

import "errors"

// DefaultFile is read, if it exists, when no file is named.
const DefaultFile = "gateway.yaml"

// Source is what a config is made from.
type Source struct {
	// Path is the config file. Empty means [DefaultFile].
	Path string
	// Named is true if the user named the file. Otherwise it may be missing, and
	// is ignored when there are Upstreams.
	Named bool
	// Listen, Admin and Upstreams are the flags; empty ones were not given.
	Listen, Admin string
	Upstreams     []string
	// LookupEnv is like [os.LookupEnv]. Nil means an empty environment.
	LookupEnv func(name string) (value string, ok bool)
}

// Load reads and checks a config. Its error is a [Faults].
func Load(Source) (*Config, error) { return nil, errors.ErrUnsupported }

// Schema returns a JSON Schema of the config file.
func Schema() []byte { return nil }

// Diff says in short lines, free of secrets, how after differs from before.
func Diff(before, after *Config) []string { return nil }

// CertificateFiles lists the PEM files that the config names.
func (c *Config) CertificateFiles() []string { return nil }
