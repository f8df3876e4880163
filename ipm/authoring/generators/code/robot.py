"""Follow a robot's commands: on a line, in a room, or repeated too often to follow one by one."""

from dataclasses import dataclass
from string import ascii_uppercase

from ipm.authoring.generators.dice import Dice
from ipm.authoring.generators.level import EASY, HARD, Level
from ipm.authoring.generators.problem import Problem, code_problem, commas

_State = tuple[int, int, int]  # x, y, and quarter turns clockwise from north


@dataclass(frozen=True)
class _Room:
    width: int
    height: int
    start: tuple[int, int]
    pillars: list[tuple[int, int]]
    letters: str  # step, dash, left, right
    dash: int

    def follow(self, commands: str, state: _State) -> tuple[_State, int]:
        x, y, heading = state
        bumps = 0
        for command in map(self.letters.index, commands):
            heading = (heading + (0, 0, -1, 1)[command]) % 4
            for _ in range((1, self.dash, 0, 0)[command]):
                ahead = (x + (0, 1, 0, -1)[heading]) % self.width, y + (1, 0, -1, 0)[heading]
                if ahead in self.pillars or not 0 <= ahead[1] < self.height:
                    bumps, heading = bumps + 1, (heading + 1) % 4
                    break
                x, y = ahead
        return (x, y, heading), bumps

    def repeat(self, commands: str, times: int = 1) -> list[int]:
        history, seen = [((*self.start, 0), 0)], {}
        while (state := history[-1][0]) not in seen and len(history) <= times:
            seen[state] = len(history) - 1
            after, bumps = self.follow(commands, state)
            history.append((after, history[-1][1] + bumps))
        if times < len(history):
            state, bumps = history[times]
        else:
            entry = seen[state]
            laps, rest = divmod(times - entry, len(history) - 1 - entry)
            state, bumps = history[entry + rest]
            bumps += laps * (history[-1][1] - history[entry][1])
        return [state[0], state[1], bumps]

    def description(self) -> str:
        step, dash, left, right = tuple(self.letters)
        return (
            f"A robot is in a room of cells (x, y), with x from 0 to {self.width - 1} and y from 0 to "
            f"{self.height - 1}. North is +y and east is +x. It starts at {self.start}, facing north. The room wraps "
            "around from east to west and back, but has walls to the north and south. There are pillars at "
            f"{commas(self.pillars)}. commands is a string, which may be empty, of these letters: {left} turns left "
            f"and {right} turns right, by 90 degrees; {step} moves one cell forward; {dash} moves {self.dash} cells "
            "forward, one at a time. A move into a wall or a pillar is a bump: the robot stays where it is, turns "
            "right, and drops the rest of that command."
        )

    def source(self) -> str:
        step, dash, left, right = tuple(self.letters)
        return f"""
        def run(x, y, dx, dy):
            bumps = 0
            for command in commands:
                if command == "{left}":
                    dx, dy = -dy, dx
                if command == "{right}":
                    dx, dy = dy, -dx
                for _ in range({{"{step}": 1, "{dash}": {self.dash}}}.get(command, 0)):
                    if y + dy in (-1, {self.height}) or ((x + dx) % {self.width}, y + dy) in {self.pillars}:
                        dx, dy, bumps = dy, -dx, bumps + 1
                        break
                    x, y = (x + dx) % {self.width}, y + dy
            return (x, y, dx, dy), bumps

        state = {(*self.start, 0, 1)}
        """


def robot(dice: Dice, level: Level) -> Problem | None:
    letters = "".join(dice.sample(ascii_uppercase, 4))
    if _misleads(letters, level):
        return None
    if level.tier == EASY:
        return _on_a_line(dice, letters[:3])
    width, height = dice.rolls(2, level.grown(2, 10), level.grown(4, 16))
    count = level.grown(1, 24)
    start, *pillars = dice.sample([(x, y) for x in range(width) for y in range(height)], 1 + count)
    room = _Room(width, height, start, sorted(pillars), letters, dice.roll(2, 5))
    return _repeated(dice, room) if level.tier == HARD else _once(dice, room)


def _misleads(letters: str, level: Level) -> bool:
    """Whether L or R stands for anything but that turn, or on a line D for up or U for down."""
    if level.tier == EASY:
        return letters[0] == "D" or letters[1] == "U"
    return any(letter in letters and letters[place] != letter for place, letter in ((2, "L"), (3, "R")))


def _on_a_line(dice: Dice, letters: str) -> Problem | None:
    (up, down, home), start, (rise, fall) = tuple(letters), dice.roll(0, 50), dice.sample(range(1, 20), 2)

    def compute(commands: str) -> int:
        recent = commands.rpartition(home)[2]
        return start + rise * recent.count(up) - fall * recent.count(down)

    return code_problem(
        "final_position(commands)",
        f"A robot starts at position {start}. commands is a string, which may be empty, of these letters: {up} adds "
        f"{rise} to the position, {down} subtracts {fall}, and {home} sets it back to {start}. Return the position "
        "after all the commands.",
        f"""
        position = {start}
        for command in commands:
            position = {{"{up}": position + {rise}, "{down}": position - {fall}, "{home}": {start}}}[command]
        return position
        """,
        compute=compute,
        edges=[("",), (down * 60,), (up + up + home + down,)],
        draw=lambda: (dice.text((up + down) * 4 + home, 1, 16),),
        example=(up + down + up,),
    )


def _once(dice: Dice, room: _Room) -> Problem | None:
    step, dash, left, right = tuple(room.letters)
    return code_problem(
        "drive(commands)",
        f"{room.description()} Return [x, y, bumps]: its last cell and the number of bumps.",
        f"{room.source()}state, bumps = run(*state)\n        return [state[0], state[1], bumps]",
        compute=room.repeat,
        edges=[("",), (step * 9,), (left + dash * 4,), (right + dash * 4,)],
        draw=lambda: (dice.text(room.letters + step + dash, 5, 40),),
        example=(step + right + dash,),
    )


def _repeated(dice: Dice, room: _Room) -> Problem | None:
    step, dash, left, right = tuple(room.letters)
    return code_problem(
        "drive(commands, times)",
        f"{room.description()} The robot runs the whole string times times over, carrying on from where it is. Return "
        "[x, y, bumps]: its last cell and the total number of bumps. commands has at most 40 letters, times is from 0 "
        "to 10**18, and a call must take well under a second.",
        f"""{room.source()}total, leap = 0, {{}}
        pending = [state]
        while pending[-1] not in leap:
            leap[pending[-1]] = run(*pending[-1])
            pending.append(leap[pending[-1]][0])
        while times:
            if times % 2:
                state, bumps = leap[state]
                total += bumps
            leap = {{here: (leap[there][0], bumps + leap[there][1]) for here, (there, bumps) in leap.items()}}
            times //= 2
        return [state[0], state[1], total]
        """,
        compute=room.repeat,
        edges=[(step + dash, 0), ("", 10**18), (dash + left + step, 1), (step, 7), (dash, 10**18)],
        draw=lambda: (dice.text(room.letters + step + dash, 2, 20), dice.roll(2, 10 ** dice.pick((2, 12, 18)))),
        example=(step + right + dash, 3),
    )
