package rig

import "sync"

// AtOnce runs step n times at once, and counts what it returns.
func AtOnce[T comparable](n int, step func(i int) T) map[T]int {
	var (
		all    sync.WaitGroup
		mu     sync.Mutex
		counts = map[T]int{}
	)
	for i := range n {
		all.Go(func() {
			result := step(i)
			mu.Lock()
			defer mu.Unlock()
			counts[result]++
		})
	}
	all.Wait()
	return counts
}
