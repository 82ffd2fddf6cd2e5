package e2e

func holdSockets() {}
