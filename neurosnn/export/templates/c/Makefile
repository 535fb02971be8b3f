# Add snn.c to your firmware; it includes the snn*.h files. The rest is the check.
CFLAGS ?= -O2
WARNINGS = -std=c99 -Wall -Wextra -Werror -pedantic

.PHONY: check clean

check:
	$(CC) $(WARNINGS) $(CFLAGS) snn.c check.c -o check.out
	./check.out

clean:
	rm -f check.out
