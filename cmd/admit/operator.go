package main

// operatorCommands are the admin API from a shell.
type operatorCommands struct{}
