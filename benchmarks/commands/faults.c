// SPDX-License-Identifier: GPL-2.0-or-later
/* Takes 5,000 page faults. */
#include <stdio.h>
#include <sys/mman.h>

#define PAGES 200
#define PAGE 4096

int main(void)
{
	for (int round = 0; round < 25; round++) {
		char *memory = mmap(NULL, PAGES * PAGE, PROT_READ | PROT_WRITE,
				    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		if (memory == MAP_FAILED) {
			perror("mmap");
			return 1;
		}
		for (int page = 0; page < PAGES; page++)
			memory[page * PAGE] = 1;
		munmap(memory, PAGES * PAGE);
	}
	return 0;
}
