# Add snn.c to your firmware; it includes the snn*.h files. The rest is the check.
# check      on this computer
# check-avr  on an AVR in simavr, if the model and its vectors fit the part
CFLAGS ?= -O2
WARNINGS = -std=c99 -Wall -Wextra -Werror -pedantic
MCU ?= atmega328p

.PHONY: check check-avr clean
check:
	$(CC) $(WARNINGS) $(CFLAGS) snn.c check.c -o check.out
	./check.out

check-avr:
	avr-gcc $(WARNINGS) -Os -mmcu=$(MCU) -DSNN_NO_FLOAT snn.c check.c -o check.elf
	simavr -m $(MCU) -f 16000000 check.elf > check.log 2>&1
	@cat check.log
	@grep -q PASS check.log

clean:
	rm -f check.out check.elf check.log
