MERGE INTO "my raw"."IT'S ""T""" AS t
USING (
SELECT e.*, IFF(SUBSTR(e."_SDC_WORK_ABSENT", 2, 1) = '1', 0, 1) AS "_SDC_WORK_HAS_2", IFF(SUBSTR(e."_SDC_WORK_ABSENT", 3, 1) = '1', 0, 1) AS "_SDC_WORK_HAS_3"
FROM "my raw"."_SDC_WORK_0" AS e
) AS s
ON t."ORDER ID" = s."ORDER ID" AND t."ORDER ID" BETWEEN 1 AND 9
WHEN MATCHED AND s."_SDC_WORK_HAS_2" = 1 THEN UPDATE SET "B" = IFF(s."_SDC_WORK_HAS_3" = 1, s."B", t."B"), "C" = s."C", "D" = s."D", "E" = s."E", "F" = s."F", "A" = s."A"
WHEN MATCHED AND s."_SDC_WORK_HAS_2" = 0 THEN UPDATE SET "B" = IFF(s."_SDC_WORK_HAS_3" = 1, s."B", t."B"), "C" = s."C", "D" = s."D", "E" = s."E", "F" = s."F"
WHEN NOT MATCHED THEN
  INSERT ("ORDER ID", "A", "B", "C", "D", "E", "F")
  VALUES (s."ORDER ID", s."A", s."B", s."C", s."D", s."E", s."F");

MERGE INTO "my raw"."IT'S ""T""" AS t
USING (
SELECT e.*, IFF(SUBSTR(e."_SDC_WORK_ABSENT", 7, 1) = '1', 0, 1) AS "_SDC_WORK_HAS_7"
FROM "my raw"."_SDC_WORK_0" AS e
) AS s
ON t."ORDER ID" = s."ORDER ID" AND t."ORDER ID" BETWEEN 1 AND 9
WHEN MATCHED AND s."_SDC_WORK_HAS_7" = 1 THEN UPDATE SET "F" = s."F";
