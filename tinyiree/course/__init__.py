"""The course: what its notebooks, labs and assignments need beside the compiler."""

from tinyiree.course.charts import follow_theme
from tinyiree.course.exercises import check_answer
from tinyiree.course.finishing import my_pipeline
from tinyiree.course.grading.students import grade
from tinyiree.course.machines import require_extra
from tinyiree.course.showing import show

__all__ = ["check_answer", "follow_theme", "grade", "my_pipeline", "require_extra", "show"]
