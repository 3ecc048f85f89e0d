package budget

import "syscall"

// deferAccept has the kernel keep a connection until its client has sent data, or for some seconds.
// A silent client then takes no descriptor, and no time from those behind it.
func deferAccept(fd int) {
	_ = syscall.SetsockoptInt(fd, syscall.IPPROTO_TCP, syscall.TCP_DEFER_ACCEPT, 10) // without it, they are evicted
}
