"""A session with all that a port must carry or leave, and a record of an agent's files."""

KEY = "sk-" + "ant-api03-Zx81Qw7Er5Ty3Ui9Op0As2Df4Gh6JkLmNb8V"
PROMPTS = ["Water the pears by soil moisture.", "阈值改成三十，不是三", "Now calibrate probe two."]


def eventful(project, **options):
    session = (
        project.session(**options)
        .prompt(PROMPTS[0])
        .inject("House rules for quinces")
        .think("Ponder quietly")
    )
    session.shell(f"cat {project.path}/soil.py", f"DRY = 3 # {KEY}").say("It waters by the clock.")
    session.prompt(PROMPTS[1]).edit("soil.py", "3", "30").shell(
        "make test", "probe two reads 0", 3
    ).say("One fails.")
    return session.compact("Watering by moisture.").turn(PROMPTS[2], "Calibrated.").save()


def files_of(home):
    return {path: path.read_bytes() if path.is_file() else None for path in home.rglob("*")}
