const char *etdump(void) { return "etdump"; }
