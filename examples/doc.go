// Package examples has no code. Its tests build the plugins in the folders below
// it, and show what each gains over the built-in rules.
package examples
