(define (problem mug_to_shelf)
  (:domain alfred)
  (:objects
    agent1 - agent
    start by_table by_shelf - location
    Mug_bar_1 - object
    DiningTable_bar_1 Shelf_bar_1 - receptacle
    MugType - otype
    DiningTableType ShelfType - rtype)
  (:init
    (atLocation agent1 start)
    (receptacleAtLocation DiningTable_bar_1 by_table)
    (receptacleAtLocation Shelf_bar_1 by_shelf)
    (receptacleType DiningTable_bar_1 DiningTableType)
    (receptacleType Shelf_bar_1 ShelfType)
    (objectType Mug_bar_1 MugType)
    (pickupable Mug_bar_1)
    (canContain ShelfType MugType)
    (canContain DiningTableType MugType)
    (inReceptacle Mug_bar_1 DiningTable_bar_1)
    (objectAtLocation Mug_bar_1 by_table))
  (:goal (and (inReceptacle Mug_bar_1 Shelf_bar_1))))
