//go:build !linux

package main

import "log"

func main() {
	log.Fatal("bench needs Linux: it pins processes to cores and reads /proc")
}
