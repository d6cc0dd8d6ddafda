package durable_test

const roleVariable = "WEIR_TEST_ROLE"

func play(string) {}
