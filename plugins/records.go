package plugins

import (
	"encoding/binary"
	"maps"
	"math"
	"slices"

	"example.com/poolgate/pool"
)

const (
	minSlots = 8
	minText  = 1 << 10
)

// records is the host's account of the buffer that a guest has lent it:
//
//	call record | node of an attempt | candidates ... | ids and labels ...
//
// Only a node's changing numbers are written for each call. Its weight and
// priority are written when it comes to a slot, and its id and labels once. A
// *pool.Node's spec never changes, so its pointer tells what is there already.
type records struct {
	stride        int // of a node record, as the guest knows it
	address, size uint32
	slots         []*pool.Node
	texts         map[*pool.Node]text
	free          int // where the next text goes
}

// text locates a node's id and labels.
type text struct{ key, address, idSize, labelsSize uint32 }

// The first slots of the two kinds of call, which don't disturb each other.
const (
	attemptSlot   = 0
	candidateSlot = 1
)

// writeCall fills in what all calls have in common, and returns the call record.
func (g *guest) writeCall(firstSlot int, nodes []*pool.Node, attempt int, random uint64) (*[callRecord]byte, error) {
	r := &g.records
	buffer, _ := g.memory.Read(r.address, r.size) // checked when lent, and memory never shrinks
	if !r.writeNodes(buffer, firstSlot, nodes) {
		if err := g.startOver(nodes); err != nil {
			return nil, err
		}
		buffer, _ = g.memory.Read(r.address, r.size)
		r.writeNodes(buffer, firstSlot, nodes)
	}
	call := (*[callRecord]byte)(buffer)
	*call = [callRecord]byte{}
	binary.LittleEndian.PutUint32(call[callSize:], callRecord)
	binary.LittleEndian.PutUint32(call[callAttempt:], uint32(attempt))
	binary.LittleEndian.PutUint32(call[callNodes:], r.address+uint32(r.offset(firstSlot)))
	binary.LittleEndian.PutUint32(call[callNodeCount:], uint32(len(nodes)))
	binary.LittleEndian.PutUint64(call[callRandom:], random)
	return call, nil
}

func writeAttempt(call *[callRecord]byte, a *pool.Attempt) {
	binary.LittleEndian.PutUint32(call[callStatus:], uint32(a.Verdict.Status))
	binary.LittleEndian.PutUint32(call[callClass:], uint32(a.Verdict.Class))
	binary.LittleEndian.PutUint32(call[callOutcome:], uint32(a.Verdict.Outcome))
	binary.LittleEndian.PutUint64(call[callTook:], uint64(a.Took))
	if a.Verdict.Sent {
		call[callSent] = 1
	}
}

func (r *records) offset(slot int) int { return callRecord + slot*r.stride }

// writeNodes reports false if the buffer is too small.
func (r *records) writeNodes(buffer []byte, firstSlot int, nodes []*pool.Node) bool {
	if firstSlot+len(nodes) > len(r.slots) {
		return false
	}
	slots, at := r.slots[firstSlot:][:len(nodes)], r.offset(firstSlot)
	for i, n := range nodes {
		record := (*[nodeRecord]byte)(buffer[at:])
		if slots[i] != n {
			if !r.writeSpec(buffer, record, n) {
				return false
			}
			slots[i] = n
		}
		binary.LittleEndian.PutUint64(record[nodeLatency:], uint64(n.Latency()))
		binary.LittleEndian.PutUint64(record[nodeErrorRate:], math.Float64bits(n.ErrorRate()))
		binary.LittleEndian.PutUint32(record[nodeInFlight:], uint32(n.InFlight()))
		binary.LittleEndian.PutUint32(record[nodeHealth:], uint32(n.Health()))
		at += r.stride
	}
	return true
}

func (r *records) writeSpec(buffer []byte, record *[nodeRecord]byte, n *pool.Node) bool {
	t, ok := r.texts[n]
	if !ok {
		encoded := encodeText(n)
		if len(encoded) > len(buffer)-r.free {
			return false
		}
		t = text{uint32(len(r.texts)), r.address + uint32(r.free), uint32(len(n.ID)), uint32(len(encoded) - len(n.ID))}
		r.free += copy(buffer[r.free:], encoded)
		r.texts[n] = t
	}
	binary.LittleEndian.PutUint32(record[nodeWeight:], clamp32(n.Weight))
	binary.LittleEndian.PutUint32(record[nodePriority:], clamp32(n.Priority))
	binary.LittleEndian.PutUint32(record[nodeKey:], t.key)
	binary.LittleEndian.PutUint32(record[nodeText:], t.address)
	binary.LittleEndian.PutUint32(record[nodeIDSize:], t.idSize)
	binary.LittleEndian.PutUint32(record[nodeLabelsSize:], t.labelsSize)
	return true
}

func clamp32(n int) uint32 { return uint32(int32(min(max(n, math.MinInt32), math.MaxInt32))) }

func encodeText(n *pool.Node) []byte {
	encoded := []byte(n.ID)
	for _, name := range slices.Sorted(maps.Keys(n.Labels)) {
		for _, s := range [...]string{name, n.Labels[name]} {
			encoded = append(binary.LittleEndian.AppendUint32(encoded, uint32(len(s))), s...)
		}
	}
	return encoded
}

// startOver gets an empty buffer with room for twice these nodes, and no less
// than before. It is also what forgets the nodes of earlier configs.
func (g *guest) startOver(nodes []*pool.Node) error {
	r := &g.records
	needed := 0
	for _, n := range nodes {
		needed += len(encodeText(n))
	}
	textSize := max(2*needed, minText, int(r.size)-r.offset(len(r.slots)))
	slots := max(len(r.slots), minSlots)
	for slots < candidateSlot+len(nodes) {
		slots *= 2
	}
	size := r.offset(slots) + textSize
	address, err := g.askForBuffer(size)
	if err != nil {
		return err
	}
	// A guest built for a longer record must find zeros in what we don't know.
	buffer, _ := g.memory.Read(address, uint32(size))
	clear(buffer)
	*r = records{
		stride: r.stride, address: address, size: uint32(size), free: r.offset(slots),
		slots: make([]*pool.Node, slots), texts: make(map[*pool.Node]text, len(nodes)),
	}
	return nil
}
